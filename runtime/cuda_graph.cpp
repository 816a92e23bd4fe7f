#include "runtime/cuda_graph.h"

#include "runtime/cuda_launch.h"
#include "support/error.h"
#include "support/log.h"

namespace ingot::runtime {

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
                     bool overlaps)
    : cuda_(std::move(cuda)), launches_(std::move(launches)), overlaps_(overlaps) {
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
  for (const int64_t distance : launch.follows) {
    if (distance <= std::ssize(nodes_)) parents.push_back(nodes_.end()[-distance]);
  }
  cuda_->call("extend a CUDA graph", cuda_->cuStreamUpdateCaptureDependencies, capturing,
              parents.data(), nullptr, parents.size(), CU_STREAM_SET_CAPTURE_DEPENDENCIES);
  CudaLaunch(*cuda_, launch).start(capturing, overlaps_ && !parents.empty());
  CUstreamCaptureStatus status{};
  const CUgraphNode* newest = nullptr;
  const CUgraphEdgeData* edges = nullptr;
  size_t count = 0;
  cuda_->call("extend a CUDA graph", cuda_->cuStreamGetCaptureInfo, capturing, &status, nullptr,
              nullptr, &newest, &edges, &count);
  nodes_.push_back(*newest);
}

bool CudaGraph::update(const Launches& launches) {
  const auto is_alike = [](const Launch& a, const Launch& b) {
    return a.function == b.function && a.follows == b.follows;
  };
  if (!std::ranges::equal(launches, launches_, is_alike)) return false;
  for (size_t i = 0; i < launches.size(); ++i) {
    if (launches[i] == launches_[i]) continue;
    if (executable_)
      attempt([&] { CudaLaunch(*cuda_, launches[i]).replace(executable_.get(), nodes_[i]); });
    launches_[i] = launches[i];
  }
  return true;
}

void CudaGraph::launch(CUstream stream) const {
  const auto launch_whole = [&] {
    cuda_->call("launch a CUDA graph", cuda_->cuGraphLaunch, executable_.get(), stream);
  };
  if (!is_refused()) attempt(launch_whole);
  if (!is_refused()) return;
  for (const Launch& next : launches_)
    CudaLaunch(*cuda_, next).start(stream, overlaps_ && &next != launches_.data());
}

}  // namespace ingot::runtime
