// The modules that the driver has loaded. Kernels that were compiled together share one.
#pragma once

#include <mutex>
#include <set>
#include <unordered_map>

#include "runtime/device/cuda/driver.h"
#include "support/hash.h"

namespace ingot::runtime {

/// Safe on any thread.
class CudaModules {
 public:
  explicit CudaModules(std::shared_ptr<const CudaContext> cuda) : cuda_(std::move(cuda)) {}

  /// Gives one whose kernel `entry` nobody else has, so that the caller may set its attributes.
  std::shared_ptr<CUmod_st> load(const std::string& binary, const std::string& entry);

 private:
  struct Loaded {
    std::weak_ptr<CUmod_st> module;
    std::set<std::string> taken;
  };

  std::shared_ptr<const CudaContext> cuda_;
  std::mutex mutex_;
  std::unordered_map<Digest, Loaded> loaded_;
};

}  // namespace ingot::runtime
