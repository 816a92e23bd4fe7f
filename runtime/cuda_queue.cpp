#include "runtime/cuda_queue.h"

#include "runtime/cuda_staging.h"
#include "support/error.h"

namespace ingot::runtime {
namespace {

/// A graph can be given new arguments, but not always new kernels or edges.
using Topology = std::vector<std::pair<const Function*, Ints>>;

struct CudaGraph : Recording {
  Topology topology;
  std::shared_ptr<CUgraphExec_st> executable;
};

CUresult encode(const CudaContext& cuda, const codegen::TensorMap& map, Address buffer,
                CUtensorMap& result) {
  constexpr int64_t kElementBytes = 2;
  // No box is asked of a tensor that is empty.
  const auto extents = transformed(map.extents, [](const ir::Sym& x) -> cuuint64_t {
    return std::max<int64_t>(x.constant(), 1);
  });
  const auto strides = transformed(
      map.strides, [](const ir::Sym& x) -> cuuint64_t { return x.constant() * kElementBytes; });
  const std::vector<cuuint32_t> box(map.box.begin(), map.box.end());
  std::vector<cuuint32_t> steps(extents.size(), 1);
  const auto call = [&](auto function, auto... shape) {
    return cuda.attempt(function, &result, CU_TENSOR_MAP_DATA_TYPE_UINT16, extents.size(),
                        pointer_to(buffer + map.offset.constant() * kElementBytes), extents.data(),
                        &strides[1], shape..., steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE,
                        CU_TENSOR_MAP_SWIZZLE_128B, CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
                        CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  };
  if (map.sweeps.empty()) return call(cuda.cuTensorMapEncodeTiled, box.data());
  std::vector<int> lower;
  std::vector<int> upper;
  for (const auto& [start, past_end, step] : map.sweeps) {
    lower.push_back(static_cast<int>(start));
    upper.push_back(static_cast<int>(past_end));
    steps[lower.size()] = step;
  }
  return call(cuda.cuTensorMapEncodeIm2col, lower.data(), upper.data(), box[0], box[1]);
}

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

  void upload_in_bulk(Address to, Bytes from) override {
    if (!staging_) staging_.emplace(cuda_, stream_);
    staging_->upload(to, from);
  }

  void download(std::span<std::byte> to, Address from) override {
    if (to.empty()) return;
    cuda_->call("copy from the GPU", cuda_->cuMemcpyDtoHAsync, to.data(), from, to.size(), stream_);
    wait();
  }

  void copy(Address to, Address from, int64_t bytes) override {
    if (bytes > 0)
      cuda_->call("copy on the GPU", cuda_->cuMemcpyDtoDAsync, to, from, bytes, stream_);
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
    Topology topology =
        transformed(launches, [](const Launch& x) { return std::pair(x.function, x.follows); });
    CUgraphExecUpdateResultInfo details{};
    if (spare && static_cast<const CudaGraph&>(*spare).topology == topology &&
        cuda_->attempt(cuda_->cuGraphExecUpdate, executable(*spare), graph.get(), &details) ==
            CUDA_SUCCESS) {
      return spare;
    }
    CUgraphExec made = nullptr;
    cuda_->call("make a CUDA graph", cuda_->cuGraphInstantiateWithFlags, &made, graph.get(), 0);
    auto recording = std::make_unique<CudaGraph>();
    recording->topology = std::move(topology);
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
    parameters.reserve(words.size() + launch.maps.size());
    for (uint64_t& word : words) parameters.push_back(&word);
    std::vector<CUtensorMap> maps(launch.maps.size());
    for (size_t i = 0; i < maps.size(); ++i) {
      const CUresult result = encode(*cuda_, launch.maps[i], words[launch.maps[i].buffer], maps[i]);
      if (result != CUDA_SUCCESS) return result;
      parameters.push_back(&maps[i]);
    }
    return cuda_->attempt(cuda_->cuLaunchKernelEx, &config, function.handle, parameters.data(),
                          nullptr);
  }

  CUresult add_node(CUstream capturing, const Launch& launch,
                    std::vector<CUgraphNode>& nodes) const {
    std::vector<CUgraphNode> parents;
    for (const int64_t distance : launch.follows) {
      if (distance <= std::ssize(nodes)) parents.push_back(nodes.end()[-distance]);
    }
    CUresult result =
        cuda_->attempt(cuda_->cuStreamUpdateCaptureDependencies, capturing, parents.data(), nullptr,
                       parents.size(), CU_STREAM_SET_CAPTURE_DEPENDENCIES);
    if (result == CUDA_SUCCESS)
      result = launch_on(capturing, launch, overlaps_ && !parents.empty());
    if (result != CUDA_SUCCESS) return result;
    CUstreamCaptureStatus status{};
    const CUgraphNode* newest = nullptr;
    const CUgraphEdgeData* edges = nullptr;
    size_t count = 0;
    result = cuda_->attempt(cuda_->cuStreamGetCaptureInfo, capturing, &status, nullptr, nullptr,
                            &newest, &edges, &count);
    if (result == CUDA_SUCCESS) nodes.push_back(*newest);
    return result;
  }

  /// On a stream of our own and for this thread alone, so that the app notices nothing.
  [[nodiscard]] std::shared_ptr<CUgraph_st> capture(const Launches& launches) const {
    CUstream stream = own_stream_.get();
    cuda_->call("begin a CUDA graph", cuda_->cuStreamBeginCapture, stream,
                CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
    CUresult launched = CUDA_SUCCESS;
    std::vector<CUgraphNode> nodes;
    for (size_t i = 0; i < launches.size() && launched == CUDA_SUCCESS; ++i) {
      launched = add_node(stream, launches[i], nodes);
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
  std::optional<CudaStaging> staging_;
};

}  // namespace

std::unique_ptr<Queue> make_cuda_queue(std::shared_ptr<const CudaContext> cuda,
                                       std::optional<void*> stream, bool overlaps) {
  return std::make_unique<CudaQueue>(std::move(cuda), stream, overlaps);
}

}  // namespace ingot::runtime
