#include "runtime/cuda_staging.h"

#include <algorithm>

#include "jit/bind.h"
#include "support/os.h"

namespace ingot::runtime {
namespace {

constexpr size_t kTrayBytes = size_t{4} << 20;
constexpr size_t kShareBytes = size_t{256} << 10;
constexpr int kMostThreads = 4;

}  // namespace

CudaStaging::CudaStaging(std::shared_ptr<const CudaContext> cuda, CudaMemory& memory,
                         CUstream stream)
    : cuda_(std::move(cuda)),
      stream_(stream),
      pool_(std::min(kMostThreads, os::processor_count())),
      trays_{make_tray(memory), make_tray(memory)} {}

CudaStaging::~CudaStaging() { cuda_->attempt(cuda_->cuStreamSynchronize, stream_); }

CudaStaging::Tray CudaStaging::make_tray(CudaMemory& memory) const {
  Tray tray{memory.on_host(kTrayBytes), {}};
  CUevent event = nullptr;
  cuda_->call("make an event", cuda_->cuEventCreate, &event, CU_EVENT_DISABLE_TIMING);
  tray.emptied = cuda_->own(event, cuda_->cuEventDestroy);
  return tray;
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
