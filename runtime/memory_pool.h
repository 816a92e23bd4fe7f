// Device memory for the tensors that a script passes around, whose sizes no plan can know.
#pragma once

#include <map>

#include "runtime/runtime.h"

namespace ingot::runtime {

/// For one queue, whose order makes it safe to use a block again while kernels may still read it.
class MemoryPool {
 public:
  explicit MemoryPool(Runtime& runtime) : runtime_(runtime) {}

  /// At least this many bytes. They come back when the last copy of the result goes.
  Allocation take(int64_t bytes);
  [[nodiscard]] int64_t bytes() const { return bytes_; }

 private:
  Runtime& runtime_;
  std::map<int64_t, std::vector<Allocation>> blocks_;  ///< By size.
  int64_t bytes_ = 0;
};

}  // namespace ingot::runtime
