#include "runtime/device/cuda/launch.h"

#include <bit>
#include <set>

#include "runtime/device/cuda/memory.h"
#include "runtime/device/cuda/sharing.h"
#include "runtime/device/fault_log.h"
#include "support/error.h"

namespace ingot::runtime {
namespace {

class CudaTransfer : public Transfer {
 public:
  CudaTransfer(std::shared_ptr<const CudaContext> cuda, Allocation pinned, int64_t bytes,
               std::shared_ptr<CUevent_st> arrived)
      : cuda_(std::move(cuda)),
        pinned_(std::move(pinned)),
        bytes_(bytes),
        arrived_(std::move(arrived)) {}
  ~CudaTransfer() override { cuda_->attempt(cuda_->cuEventSynchronize, arrived_.get()); }
  CudaTransfer(const CudaTransfer&) = delete;
  CudaTransfer& operator=(const CudaTransfer&) = delete;

  Bytes finish() override {
    cuda_->call("finish work on the GPU", cuda_->cuEventSynchronize, arrived_.get());
    return {static_cast<const std::byte*>(pointer_to(pinned_.address)), bytes_};
  }

 private:
  std::shared_ptr<const CudaContext> cuda_;
  Allocation pinned_;
  size_t bytes_;
  std::shared_ptr<CUevent_st> arrived_;
};

class CudaQueue : public Queue {
 public:
  CudaQueue(std::shared_ptr<const CudaContext> cuda, std::shared_ptr<CudaMemory> memory,
            std::optional<void*> stream, bool uses_pdl)
      : cuda_(std::move(cuda)),
        memory_(std::move(memory)),
        uses_pdl_(uses_pdl),
        own_stream_(cuda_->make_stream()),
        stream_(static_cast<CUstream>(stream.value_or(own_stream_.get()))),
        faults_(memory_->on_host(FaultLog::kBytes)) {}

  void upload(Address to, Bytes from) override {
    if (from.empty()) return;
    refuse_capture();
    // The driver has taken pageable memory by the time it returns, but the caller's may be pinned.
    constexpr size_t kMostWorthCopying = 64 << 10;
    const bool is_small = from.size() <= kMostWorthCopying;
    if (is_small) pageable_.assign(from.begin(), from.end());
    cuda_->call("copy to the GPU", cuda_->cuMemcpyAsync, to,
                address_of(is_small ? pageable_.data() : from.data()), from.size(), stream_);
    if (!is_small) wait();
  }

  void upload_in_bulk(Address to, Bytes from) override {
    if (!staging_) staging_.emplace(cuda_, *memory_, stream_);
    staging_->upload(to, from);
  }

  void download(std::span<std::byte> to, Address from) override {
    if (to.empty()) return;
    refuse_capture();
    cuda_->call("copy from the GPU", cuda_->cuMemcpyDtoHAsync, to.data(), from, to.size(), stream_);
    wait();
  }

  std::unique_ptr<Transfer> start_download(Address from, int64_t bytes) override {
    refuse_capture();
    // Blocks of few sizes are more often used again.
    Allocation pinned = memory_->on_host(std::bit_ceil<uint64_t>(bytes));
    if (bytes > 0) {
      cuda_->call("copy from the GPU", cuda_->cuMemcpyDtoHAsync, pointer_to(pinned.address), from,
                  bytes, stream_);
    }
    return std::make_unique<CudaTransfer>(cuda_, std::move(pinned), bytes,
                                          mark(CU_EVENT_DISABLE_TIMING));
  }

  void copy(Address to, Address from, int64_t bytes) override {
    if (bytes > 0) cuda_->call("copy on the GPU", cuda_->cuMemcpyAsync, to, from, bytes, stream_);
  }

  void copy_rows(const Rows& to, const Rows& from, int64_t row_bytes, int64_t count) override {
    copy_cuda_rows(*cuda_, to, from, row_bytes, count, stream_);
  }

  /// The app may never launch the graph that it is capturing, so this does not join it.
  void zero(Address start, int64_t bytes) override {
    if (bytes == 0) return;
    CUstream stream = is_captured() ? own_stream_.get() : stream_;
    cuda_->call("clear memory", cuda_->cuMemsetD8Async, start, 0, bytes, stream);
    if (stream != stream_) cuda_->call("clear memory", cuda_->cuStreamSynchronize, stream);
  }

  void launch(const Launch& launch) override { start(launch, false); }

  void launch_all(const Launches& launches) override {
    for (const Launch& launch : launches)
      start(launch, uses_pdl_ && &launch != launches.data() && launch.fetches.empty());
  }

  std::unique_ptr<Recording> record(const Launches& launches,
                                    std::unique_ptr<Recording> spare) override {
    if (spare && static_cast<CudaGraph&>(*spare).update(launches)) return spare;
    return std::make_unique<CudaGraph>(cuda_, own_stream_.get(), launches, uses_pdl_);
  }

  void replay(const Recording& recording) override {
    static_cast<const CudaGraph&>(recording).launch(stream_);
  }

  void await(const std::shared_ptr<Semaphore>& semaphore, uint64_t value) override {
    keep(semaphore).await(stream_, value);
  }
  void signal(const std::shared_ptr<Semaphore>& semaphore, uint64_t value) override {
    keep(semaphore).signal(stream_, value);
  }

  [[nodiscard]] void* stream() const override { return stream_; }

  void wait() override {
    refuse_capture();
    Semaphores done;
    if (const std::scoped_lock lock(mutex_); !semaphores_.empty()) done.swap(semaphores_);
    cuda_->call("finish work on the GPU", cuda_->cuStreamSynchronize, stream_);
  }

  bool is_captured() override {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    if (stream_ != own_stream_.get())
      cuda_->call("use the stream", cuda_->cuStreamIsCapturing, stream_, &status);
    return status != CU_STREAM_CAPTURE_STATUS_NONE;
  }

  void retire(const std::shared_ptr<const void>& owner) override {
    if (!owner) return;
    if (is_captured()) {
      const std::scoped_lock lock(mutex_);
      captured_.insert(owner);
    } else {
      wait();
    }
  }

  double milliseconds(const std::function<void()>& enqueue) override {
    const auto start = mark();
    enqueue();
    const auto end = mark();
    float elapsed = 0;
    cuda_->call("finish work on the GPU", cuda_->cuEventSynchronize, end.get());
    cuda_->call("read the GPU's clock", cuda_->cuEventElapsedTime, &elapsed, start.get(),
                end.get());
    return elapsed;
  }

  FaultLog& faults() override { return faults_; }

 private:
  using Semaphores = std::set<std::shared_ptr<Semaphore>>;

  /// Until the stream has done with it.
  const CudaSemaphore& keep(const std::shared_ptr<Semaphore>& semaphore) {
    const auto& own = static_cast<const CudaSemaphore&>(*semaphore);
    check(own.device() == cuda_->device(),
          "the semaphore is another GPU's: import it into this context's runtime");
    if (is_captured()) retire(semaphore);
    const std::scoped_lock lock(mutex_);
    semaphores_.insert(semaphore);
    return own;
  }

  /// Trying would spoil the capture.
  void refuse_capture() {
    check(!is_captured(),
          "this must wait for the stream, which is being captured: do it before or after");
  }

  void start(const Launch& launch, bool uses_pdl) {
    for (const auto& [to, from, bytes] : launch.fetches) copy(to, from, bytes);
    CudaLaunch(*cuda_, launch).start(stream_, uses_pdl);
  }

  [[nodiscard]] std::shared_ptr<CUevent_st> mark(unsigned flags = CU_EVENT_DEFAULT) const {
    CUevent event = nullptr;
    cuda_->call("make an event", cuda_->cuEventCreate, &event, flags);
    auto owner = cuda_->own(event, cuda_->cuEventDestroy);
    cuda_->call("record an event", cuda_->cuEventRecord, event, stream_);
    return owner;
  }

  std::shared_ptr<const CudaContext> cuda_;
  std::shared_ptr<CudaMemory> memory_;
  bool uses_pdl_;
  std::shared_ptr<CUstream_st> own_stream_;
  CUstream stream_;
  FaultLog faults_;
  std::optional<CudaStaging> staging_;
  std::vector<std::byte> pageable_;
  std::mutex mutex_;
  std::set<std::shared_ptr<const void>, std::owner_less<>> captured_;
  Semaphores semaphores_;
};

}  // namespace

std::unique_ptr<Queue> make_cuda_queue(std::shared_ptr<const CudaContext> cuda,
                                       std::shared_ptr<CudaMemory> memory,
                                       std::optional<void*> stream, bool uses_pdl) {
  return std::make_unique<CudaQueue>(std::move(cuda), std::move(memory), stream, uses_pdl);
}

}  // namespace ingot::runtime
