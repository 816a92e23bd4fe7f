#include "runtime/device/cuda/graph.h"

#include <utility>

#include "support/error.h"
#include "support/log.h"

namespace ingot::runtime {
namespace {

using Nodes = std::vector<CUgraphNode>;
using Handle = std::optional<CUgraphConditionalHandle>;

constexpr const char* kExtend = "extend a CUDA graph";

/// It may be a green one. A conditional, its body and the kernel that decides it must share one.
CUcontext context_of(const CudaContext& cuda, CUstream stream) {
  CUcontext context = nullptr;
  cuda.call("use the stream", cuda.cuStreamGetCtx, stream, &context);
  return context;
}

/// Adds to the graph that a stream is being captured into.
class GraphWriter {
 public:
  GraphWriter(const CudaContext& cuda, CUstream stream, bool uses_pdl)
      : cuda_(cuda), stream_(stream), uses_pdl_(uses_pdl), roots_(newest_nodes()) {}

  /// The bodies of conditionals are left empty. `loop` is the one whose body this is, if any.
  std::vector<GraphPart> add(const Launches& launches, Handle loop) && {
    // Weights that are streamed all pass through one window.
    const bool is_serial =
        std::ranges::any_of(launches, [](const Launch& x) { return !x.fetches.empty(); });
    Handle next;
    for (auto launch = launches.begin(); launch != launches.end(); ++launch) {
      GraphPart part{*launch};
      if (launch->conditional) part.handle = next ? std::exchange(next, {}) : make_handle();
      if (launch->decides) {
        const bool ends_trip = std::none_of(launch, launches.end(), &has_body);
        part.handle = ends_trip ? loop : next = make_handle();
      }
      add_nodes(part, is_serial ? Ints{1} : launch->follows);
      parts_.push_back(std::move(part));
    }
    continue_after({ends_.begin(), ends_.end()});
    return std::move(parts_);
  }

 private:
  static bool has_body(const Launch& launch) { return launch.conditional != nullptr; }

  Nodes newest_nodes() {
    CUstreamCaptureStatus status{};
    const CUgraphNode* newest = nullptr;
    const CUgraphEdgeData* edges = nullptr;
    size_t count = 0;
    cuda_.call(kExtend, cuda_.cuStreamGetCaptureInfo, stream_, &status, nullptr, &graph_, &newest,
               &edges, &count);
    return {newest, newest + count};
  }

  void continue_after(Nodes nodes) const {
    cuda_.call(kExtend, cuda_.cuStreamUpdateCaptureDependencies, stream_, nodes.data(), nullptr,
               nodes.size(), CU_STREAM_SET_CAPTURE_DEPENDENCIES);
  }

  /// It says yes, unless a kernel says otherwise.
  [[nodiscard]] Handle make_handle() const {
    CUgraphConditionalHandle handle = 0;
    cuda_.call(kExtend, cuda_.cuGraphConditionalHandleCreate, &handle, graph_,
               context_of(cuda_, stream_), 1, CU_GRAPH_COND_ASSIGN_DEFAULT);
    return handle;
  }

  void add_nodes(GraphPart& part, const Ints& follows) {
    Nodes parents;
    bool follows_kernels = true;
    for (const int64_t distance : follows) {
      if (distance > std::ssize(parts_)) continue;
      const GraphPart& parent = parts_.end()[-distance];
      parents = concatenated(std::move(parents), parent.last_nodes);
      follows_kernels = follows_kernels && parent.launch.is_kernel();
    }
    const bool starts_early = uses_pdl_ && follows_kernels && !parents.empty();
    if (parents.empty()) parents = roots_;
    if (part.launch.conditional) {
      part.last_nodes = {add_conditional(part, parents)};
    } else {
      continue_after(parents);
      start(cuda_, part.launch, stream_, starts_early, part.handle);
      part.last_nodes = newest_nodes();
    }
    for (CUgraphNode parent : parents) ends_.erase(parent);
    ends_.insert(part.last_nodes.begin(), part.last_nodes.end());
  }

  CUgraphNode add_conditional(GraphPart& part, const Nodes& parents) const {
    CUgraphNodeParams node{};
    node.type = CU_GRAPH_NODE_TYPE_CONDITIONAL;
    node.conditional = {
        *part.handle,
        part.launch.conditional->repeats ? CU_GRAPH_COND_TYPE_WHILE : CU_GRAPH_COND_TYPE_IF, 1,
        nullptr, context_of(cuda_, stream_)};
    CUgraphNode added = nullptr;
    cuda_.call("add a conditional node to a CUDA graph", cuda_.cuGraphAddNode, &added, graph_,
               parents.data(), nullptr, parents.size(), &node);
    part.body_graph = node.conditional.phGraph_out[0];
    return added;
  }

  const CudaContext& cuda_;
  CUstream stream_;
  bool uses_pdl_;
  CUgraph graph_ = nullptr;
  Nodes roots_;  ///< What was in the stream before.
  std::set<CUgraphNode> ends_;
  std::vector<GraphPart> parts_;
};

/// The capture has begun. It ends even if `work` fails, and `keep` gets its graph.
void capture(const CudaContext& cuda, CUstream stream, const std::function<void()>& work,
             const std::function<void(CUgraph)>& keep) {
  const auto end = [&] {
    CUgraph graph = nullptr;
    cuda.call("end a CUDA graph", cuda.cuStreamEndCapture, stream, &graph);
    keep(graph);
  };
  try {
    work();
  } catch (...) {
    end();
    throw;
  }
  end();
}

void add_bodies(const CudaContext& cuda, std::vector<GraphPart>& parts, CUstream stream,
                bool uses_pdl) {
  for (GraphPart& part : parts) {
    if (!part.launch.conditional) continue;
    cuda.call(kExtend, cuda.cuStreamBeginCaptureToGraph, stream, part.body_graph, nullptr, nullptr,
              0, CU_STREAM_CAPTURE_MODE_RELAXED);
    const auto write = [&] {
      part.body =
          GraphWriter(cuda, stream, uses_pdl).add(part.launch.conditional->body, part.handle);
    };
    capture(cuda, stream, write, [](CUgraph) {});
    add_bodies(cuda, part.body, stream, uses_pdl);
  }
}

bool are_alike(const Launches& launches, const Launches& others) {
  return std::ranges::equal(launches, others, [](const Launch& a, const Launch& b) {
    if (a.function != b.function || a.follows != b.follows || a.decides != b.decides) return false;
    if (!a.conditional) return a.is_kernel() || a == b;
    return a.conditional->repeats == b.conditional->repeats &&
           are_alike(a.conditional->body, b.conditional->body);
  });
}

}  // namespace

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
  capture(
      *cuda_, capturing,
      [&] { parts_ = GraphWriter(*cuda_, capturing, uses_pdl_).add(launches_, {}); },
      [&](CUgraph graph) { graph_ = cuda_->own(graph, cuda_->cuGraphDestroy); });
  add_bodies(*cuda_, parts_, capturing, uses_pdl_);
  CUgraphExec made = nullptr;
  cuda_->call("make a CUDA graph", cuda_->cuGraphInstantiateWithFlags, &made, graph_.get(), 0);
  executable_ = cuda_->own(made, cuda_->cuGraphExecDestroy);
}

bool CudaGraph::update(const Launches& launches) {
  if (!are_alike(launches, launches_)) return false;
  if (executable_) attempt([&] { update(parts_, launches); });
  launches_ = launches;
  return true;
}

void CudaGraph::update(std::vector<GraphPart>& parts, const Launches& launches) const {
  for (size_t i = 0; i < launches.size(); ++i) {
    GraphPart& part = parts[i];
    if (launches[i].conditional) {
      update(part.body, launches[i].conditional->body);
    } else if (launches[i] != part.launch) {
      CudaLaunch(*cuda_, launches[i], part.handle).replace(executable_.get(), part.last_nodes[0]);
      part.launch = launches[i];
    }
  }
}

void CudaGraph::launch(CUstream stream) const {
  const auto launch_whole = [&] {
    cuda_->call("launch a CUDA graph", cuda_->cuGraphLaunch, executable_.get(), stream);
  };
  if (!is_refused()) attempt(launch_whole);
  if (is_refused()) start_in_order(*cuda_, launches_, stream, uses_pdl_);
}

void join_capture(const CudaContext& cuda, const Launches& launches, CUstream stream,
                  CUstream spare, bool uses_pdl) {
  if (context_of(cuda, stream) != context_of(cuda, spare)) {
    fail(Fault::Unsupported,
         "an engine that branches or loops cannot be captured in a green context of the app's "
         "own: capture it on a plain stream, and give the runtime the option sms");
  }
  std::vector<GraphPart> parts = GraphWriter(cuda, stream, uses_pdl).add(launches, {});
  add_bodies(cuda, parts, spare, uses_pdl);
}

}  // namespace ingot::runtime
