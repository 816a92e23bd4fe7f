// What a GPU shares with the app's graphics: CUDA arrays, and the memory and semaphores of Vulkan
// and Direct3D 12.
#pragma once

#include "runtime/device/cuda/driver.h"
#include "runtime/device/device.h"

namespace ingot::runtime {

ArraySize measure_cuda_array(const CudaContext& cuda, Address array);
void copy_cuda_rows(const CudaContext& cuda, const Rows& to, const Rows& from, int64_t row_bytes,
                    int64_t count, CUstream stream);

Allocation import_cuda_memory(const CudaContext& cuda, const SharedHandle& handle, int64_t bytes);

class CudaSemaphore : public Semaphore {
 public:
  CudaSemaphore(std::shared_ptr<const CudaContext> cuda, const SharedHandle& handle);

  [[nodiscard]] CUdevice device() const { return cuda_->device(); }
  void await(CUstream stream, uint64_t value) const;
  void signal(CUstream stream, uint64_t value) const;

 private:
  std::shared_ptr<const CudaContext> cuda_;
  std::shared_ptr<CUextSemaphore_st> handle_;
};

}  // namespace ingot::runtime
