#include "runtime/cuda_queue.h"

#include "support/error.h"

namespace ingot::runtime {
namespace {

struct CudaGraph : Recording {
  std::shared_ptr<CUgraphExec_st> executable;
};

class CudaQueue : public Queue {
 public:
  CudaQueue(std::shared_ptr<const CudaContext> cuda, std::optional<void*> stream, bool overlaps)
      : cuda_(std::move(cuda)), overlaps_(overlaps) {
    CUstream own = nullptr;
    cuda_->call("make a stream", cuda_->cuStreamCreate, &own, CU_STREAM_NON_BLOCKING);
    own_stream_ = cuda_->own(own, cuda_->cuStreamDestroy);
    stream_ = static_cast<CUstream>(stream.value_or(own));
    // Mapped into the GPU at the same address, so that reading it costs no copy.
    void* word = nullptr;
    cuda_->call("allocate host memory", cuda_->cuMemHostAlloc, &word, sizeof(uint32_t),
                CU_MEMHOSTALLOC_DEVICEMAP);
    fault_ = std::static_pointer_cast<uint32_t>(cuda_->own(word, cuda_->cuMemFreeHost));
    *fault_ = 0;
  }

  void upload(Address to, Bytes from) override {
    if (from.empty()) return;
    cuda_->call("copy to the GPU", cuda_->cuMemcpyHtoDAsync, to, from.data(), from.size(), stream_);
    wait();
  }

  void download(std::span<std::byte> to, Address from) override {
    if (to.empty()) return;
    cuda_->call("copy from the GPU", cuda_->cuMemcpyDtoHAsync, to.data(), from, to.size(), stream_);
    wait();
  }

  void zero(Address start, int64_t bytes) override {
    if (bytes > 0) cuda_->call("clear memory", cuda_->cuMemsetD8Async, start, 0, bytes, stream_);
  }

  void launch(const Launch& launch) override {
    cuda_->verify(launch_on(stream_, launch, false), "launch a kernel");
  }

  std::unique_ptr<Recording> record(const Launches& launches,
                                    std::unique_ptr<Recording> spare) override {
    const std::shared_ptr<CUgraph_st> graph = capture(launches);
    CUgraphExecUpdateResultInfo details{};
    if (spare && cuda_->attempt(cuda_->cuGraphExecUpdate, executable(*spare), graph.get(),
                                &details) == CUDA_SUCCESS) {
      return spare;
    }
    CUgraphExec made = nullptr;
    cuda_->call("make a CUDA graph", cuda_->cuGraphInstantiateWithFlags, &made, graph.get(), 0);
    auto recording = std::make_unique<CudaGraph>();
    recording->executable = cuda_->own(made, cuda_->cuGraphExecDestroy);
    return recording;
  }

  void replay(const Recording& recording) override {
    cuda_->call("launch a CUDA graph", cuda_->cuGraphLaunch, executable(recording), stream_);
  }

  void wait() override {
    cuda_->call("finish work on the GPU", cuda_->cuStreamSynchronize, stream_);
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

  uint32_t& fault() override { return *fault_; }

 private:
  static CUgraphExec executable(const Recording& recording) {
    return static_cast<const CudaGraph&>(recording).executable.get();
  }

  CUresult launch_on(CUstream stream, const Launch& launch, bool starts_early) const {
    const auto& function = static_cast<const CudaFunction&>(*launch.function);
    if (launch.blocks > INT32_MAX) return CUDA_ERROR_INVALID_VALUE;
    CUlaunchAttribute early{};
    early.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
    early.value.programmaticStreamSerializationAllowed = 1;
    const CUlaunchConfig config{static_cast<unsigned>(launch.blocks),
                                1,
                                1,
                                function.threads,
                                1,
                                1,
                                function.shared_bytes,
                                stream,
                                &early,
                                starts_early ? 1U : 0U};
    // A 32-bit parameter takes the low half of its word.
    std::vector<uint64_t> words = launch.arguments;
    std::vector<void*> parameters;
    parameters.reserve(words.size());
    for (uint64_t& word : words) parameters.push_back(&word);
    return cuda_->attempt(cuda_->cuLaunchKernelEx, &config, function.handle, parameters.data(),
                          nullptr);
  }

  /// On a stream of our own and for this thread alone, so that the app notices nothing.
  [[nodiscard]] std::shared_ptr<CUgraph_st> capture(const Launches& launches) const {
    CUstream stream = own_stream_.get();
    cuda_->call("begin a CUDA graph", cuda_->cuStreamBeginCapture, stream,
                CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
    CUresult launched = CUDA_SUCCESS;
    for (size_t i = 0; i < launches.size() && launched == CUDA_SUCCESS; ++i) {
      launched = launch_on(stream, launches[i], overlaps_ && i > 0);
    }
    CUgraph graph = nullptr;
    const CUresult ended = cuda_->attempt(cuda_->cuStreamEndCapture, stream, &graph);
    auto owner = cuda_->own(graph, cuda_->cuGraphDestroy);
    cuda_->verify(launched, "launch a kernel");
    cuda_->verify(ended, "end a CUDA graph");
    return owner;
  }

  [[nodiscard]] std::shared_ptr<CUevent_st> mark() const {
    CUevent event = nullptr;
    cuda_->call("make an event", cuda_->cuEventCreate, &event, CU_EVENT_DEFAULT);
    auto owner = cuda_->own(event, cuda_->cuEventDestroy);
    cuda_->call("record an event", cuda_->cuEventRecord, event, stream_);
    return owner;
  }

  std::shared_ptr<const CudaContext> cuda_;
  bool overlaps_;
  std::shared_ptr<CUstream_st> own_stream_;
  CUstream stream_ = nullptr;
  std::shared_ptr<uint32_t> fault_;
};

}  // namespace

std::unique_ptr<Queue> make_cuda_queue(std::shared_ptr<const CudaContext> cuda,
                                       std::optional<void*> stream, bool overlaps) {
  return std::make_unique<CudaQueue>(std::move(cuda), stream, overlaps);
}

}  // namespace ingot::runtime
