#include <algorithm>

#include "jit/schedule/bind.h"
#include "runtime/device/cuda/memory.h"
#include "support/os.h"
#include "support/text.h"

namespace ingot::runtime {
namespace {

constexpr size_t kTrayBytes = size_t{4} << 20;
constexpr size_t kShareBytes = size_t{256} << 10;
constexpr int kMostThreads = 4;

}  // namespace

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
  const std::string action = fmt::format("allocate {} MB", bytes >> 20);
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
                CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_PORTABLE);
    block = cuda_->own(start, cuda_->cuMemFreeHost);
  }
  if (bytes > kLargestKept) return {address_of(block.get()), bytes, block};
  const auto keep = [self = shared_from_this(), bytes, block](const void*) {
    const std::scoped_lock lock(self->mutex_);
    self->spare_.emplace(bytes, block);
  };
  return {address_of(block.get()), bytes, {block.get(), keep}};
}

CudaStaging::CudaStaging(std::shared_ptr<const CudaContext> cuda, CudaMemory& memory,
                         CUstream stream)
    : cuda_(std::move(cuda)),
      stream_(stream),
      pool_(std::min(kMostThreads, os::processor_count())),
      trays_{make_tray(memory), make_tray(memory)} {}

CudaStaging::~CudaStaging() { cuda_->attempt(cuda_->cuStreamSynchronize, stream_); }

CudaStaging::Tray CudaStaging::make_tray(CudaMemory& memory) const {
  return {memory.on_host(kTrayBytes), cuda_->make_event()};
}

void CudaStaging::swap_trays() {
  cuda_->call("record an event", cuda_->cuEventRecord, trays_[0].emptied.get(), stream_);
  std::swap(trays_[0], trays_[1]);
  cuda_->call("copy to the GPU", cuda_->cuEventSynchronize, trays_[0].emptied.get());
  filled_ = 0;
}

void CudaStaging::copy(Bytes from, std::byte* to) {
  pool_.for_each(ceil_div(std::ssize(from), int64_t{kShareBytes}), [&](int64_t share) {
    const size_t start = share * kShareBytes;
    std::copy_n(&from[start], std::min(kShareBytes, from.size() - start), to + start);
  });
}

void CudaStaging::upload(Address to, Bytes from) {
  while (!from.empty()) {
    if (filled_ == kTrayBytes) swap_trays();
    const size_t size = std::min(from.size(), kTrayBytes - filled_);
    std::byte* place = static_cast<std::byte*>(pointer_to(trays_[0].memory.address)) + filled_;
    copy(from.first(size), place);
    cuda_->call("copy to the GPU", cuda_->cuMemcpyAsync, to, address_of(place), size, stream_);
    filled_ = round_up(static_cast<int64_t>(filled_ + size), jit::kAlignment);
    to += size;
    from = from.subspan(size);
  }
}

}  // namespace ingot::runtime
