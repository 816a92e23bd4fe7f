#include "runtime/device/cuda/launch.h"

#include <array>

#include "support/error.h"
#include "support/log.h"

namespace ingot::runtime {
namespace {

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

}  // namespace

CudaLaunch::CudaLaunch(const CudaContext& cuda, const Launch& launch)
    : cuda_(cuda),
      function_(static_cast<const CudaFunction&>(*launch.function)),
      blocks_(static_cast<unsigned>(launch.blocks)),
      hints_(function_.occupancy.hints_for(launch.blocks)),
      words_(launch.arguments),
      maps_(launch.maps.size()) {
  if (launch.first_block + launch.blocks > INT32_MAX)
    fail(Fault::Unsupported, "a kernel would need {} blocks: use smaller inputs", launch.blocks);
  words_.push_back(launch.first_block);
  parameters_.reserve(words_.size() + maps_.size());
  for (uint64_t& word : words_) parameters_.push_back(&word);
  for (size_t i = 0; i < maps_.size(); ++i) {
    cuda.verify(encode(cuda, launch.maps[i], words_[launch.maps[i].buffer], maps_[i]),
                "describe a tensor");
    parameters_.push_back(&maps_[i]);
  }
}

void CudaLaunch::start(CUstream stream, bool uses_pdl) {
  constexpr int kDriverWithCarveouts = 12080;
  std::array<CUlaunchAttribute, 2> attributes{};
  CUlaunchConfig config{};
  if (uses_pdl && hints_.starts_early) {
    CUlaunchAttribute& early = attributes[config.numAttrs++];
    early.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
    early.value.programmaticStreamSerializationAllowed = 1;
  }
  if (hints_.takes_carveout && cuda_.version() >= kDriverWithCarveouts) {
    CUlaunchAttribute& carveout = attributes[config.numAttrs++];
    carveout.id = CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT;
    carveout.value.sharedMemCarveout = CU_SHAREDMEM_CARVEOUT_MAX_SHARED;
  }
  config.gridDimX = blocks_;
  config.blockDimX = function_.threads;
  config.gridDimY = config.gridDimZ = config.blockDimY = config.blockDimZ = 1;
  config.sharedMemBytes = hints_.shared_bytes;
  config.hStream = stream;
  config.attrs = attributes.data();
  cuda_.call("launch a kernel", cuda_.cuLaunchKernelEx, &config, function_.handle,
             parameters_.data(), nullptr);
}

void CudaLaunch::replace(CUgraphExec graph, CUgraphNode node) {
  CUDA_KERNEL_NODE_PARAMS kernel{};
  kernel.func = function_.handle;
  kernel.gridDimX = blocks_;
  kernel.blockDimX = function_.threads;
  kernel.gridDimY = kernel.gridDimZ = kernel.blockDimY = kernel.blockDimZ = 1;
  kernel.sharedMemBytes = hints_.shared_bytes;
  kernel.kernelParams = parameters_.data();
  cuda_.call("update a CUDA graph", cuda_.cuGraphExecKernelNodeSetParams, graph, node, &kernel);
}

void start_in_order(const CudaContext& cuda, std::span<const Launch> launches, CUstream stream,
                    bool uses_pdl) {
  bool follows_kernel = false;
  for (const Launch& launch : launches) {
    for (const auto& [to, from, bytes] : launch.fetches)
      cuda.call("copy to the GPU", cuda.cuMemcpyAsync, to, from, bytes, stream);
    const ForeignFunction* foreign = launch.foreign();
    if (foreign != nullptr) {
      foreign->start(launch, stream);
    } else {
      CudaLaunch(cuda, launch).start(stream, uses_pdl && follows_kernel && launch.fetches.empty());
    }
    follows_kernel = foreign == nullptr;
  }
}

template <class Request>
void CudaGraph::attempt(const Request& request) const {
  try {
    request();
  } catch (const Error& error) {
    if (error.fault() == Fault::DeviceLost) throw;
    log(LogLevel::Info, "kernels are launched one by one: {}", error.what());
    executable_.reset();
  }
}

CudaGraph::CudaGraph(std::shared_ptr<const CudaContext> cuda, CUstream stream, Launches launches,
                     bool uses_pdl)
    : cuda_(std::move(cuda)), launches_(std::move(launches)), uses_pdl_(uses_pdl) {
  attempt([&] { instantiate(stream); });
}

void CudaGraph::instantiate(CUstream capturing) {
  cuda_->call("begin a CUDA graph", cuda_->cuStreamBeginCapture, capturing,
              CU_STREAM_CAPTURE_MODE_RELAXED);
  try {
    for (const Launch& launch : launches_) add_node(capturing, launch);
  } catch (...) {
    end_capture(capturing);
    throw;
  }
  graph_ = end_capture(capturing);
  CUgraphExec made = nullptr;
  cuda_->call("make a CUDA graph", cuda_->cuGraphInstantiateWithFlags, &made, graph_.get(), 0);
  executable_ = cuda_->own(made, cuda_->cuGraphExecDestroy);
}

std::shared_ptr<CUgraph_st> CudaGraph::end_capture(CUstream capturing) const {
  CUgraph graph = nullptr;
  cuda_->call("end a CUDA graph", cuda_->cuStreamEndCapture, capturing, &graph);
  return cuda_->own(graph, cuda_->cuGraphDestroy);
}

void CudaGraph::add_node(CUstream capturing, const Launch& launch) {
  std::vector<CUgraphNode> parents;
  bool follows_kernels = true;
  for (const int64_t distance : launch.follows) {
    if (distance > std::ssize(nodes_)) continue;
    parents = concatenated(std::move(parents), nodes_.end()[-distance]);
    follows_kernels = follows_kernels && launches_[nodes_.size() - distance].foreign() == nullptr;
  }
  cuda_->call("extend a CUDA graph", cuda_->cuStreamUpdateCaptureDependencies, capturing,
              parents.data(), nullptr, parents.size(), CU_STREAM_SET_CAPTURE_DEPENDENCIES);
  if (const ForeignFunction* foreign = launch.foreign()) {
    foreign->start(launch, capturing);
  } else {
    CudaLaunch(*cuda_, launch).start(capturing, uses_pdl_ && follows_kernels && !parents.empty());
  }
  CUstreamCaptureStatus status{};
  const CUgraphNode* newest = nullptr;
  const CUgraphEdgeData* edges = nullptr;
  size_t count = 0;
  cuda_->call("extend a CUDA graph", cuda_->cuStreamGetCaptureInfo, capturing, &status, nullptr,
              nullptr, &newest, &edges, &count);
  nodes_.emplace_back(newest, newest + count);
}

bool CudaGraph::update(const Launches& launches) {
  const auto is_alike = [](const Launch& a, const Launch& b) {
    return a.function == b.function && a.follows == b.follows && (a == b || a.foreign() == nullptr);
  };
  if (!std::ranges::equal(launches, launches_, is_alike)) return false;
  for (size_t i = 0; i < launches.size(); ++i) {
    if (launches[i] == launches_[i]) continue;
    if (executable_)
      attempt([&] { CudaLaunch(*cuda_, launches[i]).replace(executable_.get(), nodes_[i][0]); });
    launches_[i] = launches[i];
  }
  return true;
}

void CudaGraph::launch(CUstream stream) const {
  const auto launch_whole = [&] {
    cuda_->call("launch a CUDA graph", cuda_->cuGraphLaunch, executable_.get(), stream);
  };
  if (!is_refused()) attempt(launch_whole);
  if (is_refused()) start_in_order(*cuda_, launches_, stream, uses_pdl_);
}

}  // namespace ingot::runtime
