// The functions for a list of programs, which may still be on their way.
#pragma once

#include <atomic>
#include <mutex>
#include <unordered_map>

#include "runtime/device.h"

namespace ingot::runtime {

inline Digest key_of(const codegen::Program& program) {
  return digest_of(bytes_of(program.source));
}

class Kernels {
 public:
  /// Nothing more will happen to them. All but this and `are_ready` must wait for it.
  [[nodiscard]] bool are_settled() const { return missing_ == 0; }
  [[nodiscard]] bool are_ready() const { return are_settled() && !has_failed_; }
  /// It tells sets of kernels apart.
  [[nodiscard]] uint64_t checksum() const { return checksum_; }

  const Function& operator[](const codegen::Program& program) const {
    return *functions_.at(key_of(program));
  }

 private:
  friend class Supply;

  std::mutex mutex_;
  std::unordered_map<Digest, std::shared_ptr<const Function>> functions_;
  uint64_t checksum_ = 0;
  std::atomic<int64_t> missing_ = 0;
  std::atomic<bool> has_failed_ = false;
};

}  // namespace ingot::runtime
