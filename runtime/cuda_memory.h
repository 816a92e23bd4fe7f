// Memory that comes and goes without synchronizing the GPU, as cuMemFree and cuMemFreeHost would.
#pragma once

#include <map>
#include <mutex>

#include "runtime/cuda_driver.h"
#include "runtime/device.h"

namespace ingot::runtime {

/// Safe on any thread. No work may be using an allocation when it is let go.
class CudaMemory : public std::enable_shared_from_this<CudaMemory> {
 public:
  explicit CudaMemory(std::shared_ptr<const CudaContext> cuda);

  Allocation on_device(int64_t bytes);
  /// Pinned, and mapped into the GPU at the same address. Small blocks are kept to be used again.
  Allocation on_host(int64_t bytes);

 private:
  void free(Address start) const;

  std::shared_ptr<const CudaContext> cuda_;
  std::shared_ptr<CUstream_st> stream_;       ///< It has no other work, so waiting costs nothing.
  std::shared_ptr<CUmemPoolHandle_st> pool_;  ///< Null if the GPU has none.
  std::mutex mutex_;
  std::multimap<int64_t, std::shared_ptr<void>> spare_;  ///< By size.
};

}  // namespace ingot::runtime
