#include "runtime/device/cuda/graph.h"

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

class CudaEvent : public Event {
 public:
  CudaEvent(std::shared_ptr<const CudaContext> cuda, std::shared_ptr<CUevent_st> handle)
      : cuda_(std::move(cuda)), handle_(std::move(handle)) {}

  /// A GPU that is lost has nothing more to do.
  [[nodiscard]] bool is_reached() const override {
    return cuda_->attempt(cuda_->cuEventQuery, handle_.get()) != CUDA_ERROR_NOT_READY;
  }

 private:
  std::shared_ptr<const CudaContext> cuda_;
  std::shared_ptr<CUevent_st> handle_;
};

class CudaQueue : public Queue {
 public:
  CudaQueue(std::shared_ptr<const CudaContext> cuda, std::shared_ptr<CudaMemory> memory,
            const CudaStreams& streams, std::optional<void*> stream, bool uses_pdl)
      : cuda_(std::move(cuda)),
        memory_(std::move(memory)),
        uses_pdl_(uses_pdl),
        own_stream_(streams.make()),
        stream_(static_cast<CUstream>(stream.value_or(own_stream_.get()))),
        stand_in_(stream ? streams.stand_in_for(stream_) : nullptr),
        baton_(cuda_->make_event()),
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
    return std::make_unique<CudaTransfer>(cuda_, std::move(pinned), bytes, record_event());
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

  void launch(const Launch& launch) override {
    confined([&](CUstream stream) { start_in_order(*cuda_, {&launch, 1}, stream, false); });
  }

  void launch_all(const Launches& launches) override {
    const bool needs_nodes =
        std::ranges::any_of(launches, [](const Launch& x) { return x.conditional != nullptr; }) &&
        is_captured();
    confined([&](CUstream stream) {
      if (needs_nodes) return join_capture(*cuda_, launches, stream, own_stream_.get(), uses_pdl_);
      start_in_order(*cuda_, launches, stream, uses_pdl_);
    });
  }

  std::unique_ptr<Recording> record(const Launches& launches,
                                    std::unique_ptr<Recording> spare) override {
    if (spare && static_cast<CudaGraph&>(*spare).update(launches)) return spare;
    return std::make_unique<CudaGraph>(cuda_, own_stream_.get(), launches, uses_pdl_);
  }

  void replay(const Recording& recording) override {
    confined([&](CUstream stream) { static_cast<const CudaGraph&>(recording).launch(stream); });
  }

  void await(const std::shared_ptr<Semaphore>& semaphore, uint64_t value) override {
    keep(semaphore).await(stream_, value);
  }
  void signal(const std::shared_ptr<Semaphore>& semaphore, uint64_t value) override {
    keep(semaphore).signal(stream_, value);
  }

  std::shared_ptr<const Event> mark() override {
    return std::make_shared<CudaEvent>(cuda_, record_event());
  }

  void follow(Queue& other) override {
    const auto& leader = static_cast<const CudaQueue&>(other);
    if (&leader != this) hand_over(leader, leader.stream_, stream_);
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
    const auto start = record_event(CU_EVENT_DEFAULT);
    enqueue();
    const auto end = record_event(CU_EVENT_DEFAULT);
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

  /// `to` is a stream of this queue, and `from` one of the leader's.
  void hand_over(const CudaQueue& leader, CUstream from, CUstream to) const {
    leader.cuda_->call("record an event", cuda_->cuEventRecord, leader.baton_.get(), from);
    cuda_->call("wait for an event", cuda_->cuStreamWaitEvent, to, leader.baton_.get(), 0);
  }

  template <class Work>
  void confined(const Work& work) const {
    if (!stand_in_) return work(stream_);
    hand_over(*this, stream_, stand_in_.get());
    try {
      work(stand_in_.get());
    } catch (...) {
      hand_over(*this, stand_in_.get(), stream_);
      throw;
    }
    hand_over(*this, stand_in_.get(), stream_);
  }

  [[nodiscard]] std::shared_ptr<CUevent_st> record_event(
      unsigned flags = CU_EVENT_DISABLE_TIMING) const {
    std::shared_ptr<CUevent_st> event = cuda_->make_event(flags);
    cuda_->call("record an event", cuda_->cuEventRecord, event.get(), stream_);
    return event;
  }

  std::shared_ptr<const CudaContext> cuda_;
  std::shared_ptr<CudaMemory> memory_;
  bool uses_pdl_;
  std::shared_ptr<CUstream_st> own_stream_;
  CUstream stream_;
  std::shared_ptr<CUstream_st>
      stand_in_;  ///< It takes the kernels, in the order of the app's stream.
  std::shared_ptr<CUevent_st> baton_;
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
                                       const CudaStreams& streams, std::optional<void*> stream,
                                       bool uses_pdl) {
  return std::make_unique<CudaQueue>(std::move(cuda), std::move(memory), streams, stream, uses_pdl);
}

}  // namespace ingot::runtime
