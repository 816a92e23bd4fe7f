// Copies much pageable memory to a GPU, at the speed of the bus.
#pragma once

#include <array>

#include "runtime/cuda_memory.h"
#include "support/thread_pool.h"

namespace ingot::runtime {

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
