// Memory that comes and goes without synchronizing the GPU, as cuMemFree and cuMemFreeHost would.
#pragma once

#include <array>
#include <map>
#include <mutex>

#include "runtime/device/cuda/driver.h"
#include "runtime/device/device.h"
#include "support/thread_pool.h"

namespace ingot::runtime {

/// Safe on any thread. No work may be using an allocation when it is let go.
class CudaMemory : public std::enable_shared_from_this<CudaMemory> {
 public:
  explicit CudaMemory(std::shared_ptr<const CudaContext> cuda);

  Allocation on_device(int64_t bytes);
  /// Pinned, and mapped into every GPU at the same address. Small blocks are kept to be used again.
  Allocation on_host(int64_t bytes);

 private:
  void free(Address start) const;

  std::shared_ptr<const CudaContext> cuda_;
  std::shared_ptr<CUstream_st> stream_;       ///< It has no other work, so waiting costs nothing.
  std::shared_ptr<CUmemPoolHandle_st> pool_;  ///< Null if the GPU has none.
  std::mutex mutex_;
  std::multimap<int64_t, std::shared_ptr<void>> spare_;  ///< By size.
};

// Copies much pageable memory to a GPU, at the speed of the bus.

/// The driver copies pageable memory on one thread, which spends most of its time in page faults
/// when that memory is a mapped file. Here several threads fill one pinned tray while the GPU
/// empties the other.
class CudaStaging {
 public:
  CudaStaging(std::shared_ptr<const CudaContext> cuda, CudaMemory& memory, CUstream stream);
  ~CudaStaging();
  CudaStaging(const CudaStaging&) = delete;
  CudaStaging& operator=(const CudaStaging&) = delete;

  /// `from` may be used again as soon as this returns.
  void upload(Address to, Bytes from);

 private:
  struct Tray {
    Allocation memory;
    std::shared_ptr<CUevent_st> emptied;
  };

  [[nodiscard]] Tray make_tray(CudaMemory& memory) const;
  void swap_trays();
  void copy(Bytes from, std::byte* to);

  std::shared_ptr<const CudaContext> cuda_;
  CUstream stream_;
  ThreadPool pool_;
  std::array<Tray, 2> trays_;  ///< The first is being filled.
  size_t filled_ = 0;
};

}  // namespace ingot::runtime
