#include "runtime/cuda_memory.h"

#include "support/format.h"

namespace ingot::runtime {

CudaMemory::CudaMemory(std::shared_ptr<const CudaContext> cuda)
    : cuda_(std::move(cuda)), stream_(cuda_->make_stream()) {
  CUmemPoolProps properties{};
  properties.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, cuda_->device()};
  CUmemoryPool pool = nullptr;
  if (cuda_->attempt(cuda_->cuMemPoolCreate, &pool, &properties) == CUDA_SUCCESS)
    pool_ = cuda_->own(pool, cuda_->cuMemPoolDestroy);
}

Allocation CudaMemory::on_device(int64_t bytes) {
  if (bytes == 0) return {};
  const std::string action = text("allocate {} MB", bytes >> 20);
  CUdeviceptr start = 0;
  if (pool_) {
    cuda_->call(action.c_str(), cuda_->cuMemAllocFromPoolAsync, &start, bytes, pool_.get(),
                stream_.get());
    cuda_->call(action.c_str(), cuda_->cuStreamSynchronize, stream_.get());
  } else {
    cuda_->call(action.c_str(), cuda_->cuMemAlloc, &start, bytes);
  }
  return {start, bytes, {pointer_to(start), [self = shared_from_this(), start](const void*) {
                           self->free(start);
                         }}};
}

void CudaMemory::free(Address start) const {
  if (pool_) {
    cuda_->attempt(cuda_->cuMemFreeAsync, start, stream_.get());
    cuda_->attempt(cuda_->cuStreamSynchronize, stream_.get());  // The pool now gives it back.
  } else {
    cuda_->attempt(cuda_->cuMemFree, start);
  }
}

Allocation CudaMemory::on_host(int64_t bytes) {
  constexpr int64_t kLargestKept = 4 << 20;
  if (bytes == 0) return {};
  std::shared_ptr<void> block;
  if (const std::scoped_lock lock(mutex_); spare_.contains(bytes))
    block = std::move(spare_.extract(bytes).mapped());
  if (!block) {
    void* start = nullptr;
    cuda_->call("allocate host memory", cuda_->cuMemHostAlloc, &start, bytes,
                CU_MEMHOSTALLOC_DEVICEMAP);
    block = cuda_->own(start, cuda_->cuMemFreeHost);
  }
  if (bytes > kLargestKept) return {address_of(block.get()), bytes, block};
  const auto keep = [self = shared_from_this(), bytes, block](const void*) {
    const std::scoped_lock lock(self->mutex_);
    self->spare_.emplace(bytes, block);
  };
  return {address_of(block.get()), bytes, {block.get(), keep}};
}

}  // namespace ingot::runtime
