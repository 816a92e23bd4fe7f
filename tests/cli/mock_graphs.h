// How the driver's double captures a stream into a graph. It keeps the driver's rules, and a graph
// that is launched writes its nodes and edges, as a line of JSON, to the file MOCK_GRAPHS.
#pragma once

#include <cuda.h>

#include <algorithm>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <ostream>
#include <string>
#include <vector>

// The driver's handles are pointers to these.
// NOLINTBEGIN(readability-identifier-naming)
struct CUgraphNode_st {
  size_t place;
  std::string function;
  unsigned blocks;
  bool uses_pdl;  ///< By programmatic dependent launch.
  bool has_carveout;
  std::vector<CUgraphNode> parents;
  std::shared_ptr<CUgraph_st> body{};  ///< Of a conditional, whose function is "if" or "while".
  CUgraph body_handle = nullptr;
};

struct CUgraph_st {
  std::deque<CUgraphNode_st> nodes;

  [[nodiscard]] bool has(CUgraphNode node) const {
    return std::ranges::any_of(nodes, [&](const CUgraphNode_st& own) {
      return &own == node || (own.body && own.body->has(node));
    });
  }
};

/// Its nodes are named by those of the graph that it was made from.
struct CUgraphExec_st {
  const CUgraph_st* graph;
};
// NOLINTEND(readability-identifier-naming)

namespace mock {

class Captures {
 public:
  /// Into a new graph, unless one is given.
  CUresult begin(CUstream stream, CUgraph graph = nullptr) {
    const std::scoped_lock lock(mutex_);
    if (open_.contains(stream)) return CUDA_ERROR_ILLEGAL_STATE;
    open_[stream].graph = graph != nullptr ? graph : new CUgraph_st;
    return CUDA_SUCCESS;
  }

  /// Nothing happens unless the stream is being captured.
  void add_kernel(const CUlaunchConfig& config, const char* function) {
    const std::scoped_lock lock(mutex_);
    const auto found = open_.find(config.hStream);
    if (found == open_.end()) return;
    auto& [graph, newest] = found->second;
    const auto has = [&](CUlaunchAttributeID id) {
      return std::ranges::count(config.attrs, config.attrs + config.numAttrs, id,
                                &CUlaunchAttribute::id) > 0;
    };
    graph->nodes.push_back({graph->nodes.size(), function, config.gridDimX,
                            has(CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION),
                            has(CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT), newest});
    newest = {&graph->nodes.back()};
  }

  CUresult update(CUstream stream, const std::vector<CUgraphNode>& nodes, unsigned how) {
    return within(stream, [&](Capture& capture) {
      if (!std::ranges::all_of(nodes, [&](CUgraphNode x) { return capture.graph->has(x); }))
        return CUDA_ERROR_INVALID_VALUE;
      if (how == CU_STREAM_SET_CAPTURE_DEPENDENCIES) capture.newest.clear();
      capture.newest.insert(capture.newest.end(), nodes.begin(), nodes.end());
      return CUDA_SUCCESS;
    });
  }

  CUresult newest(CUstream stream, CUgraph* graph, const CUgraphNode** nodes, size_t* count) {
    return within(stream, [&](Capture& capture) {
      *graph = capture.graph;
      *nodes = capture.newest.data();
      *count = capture.newest.size();
      return CUDA_SUCCESS;
    });
  }

  CUresult end(CUstream stream, CUgraph* graph) {
    return within(stream, [&](Capture& capture) {
      *graph = capture.graph;
      open_.erase(stream);
      return CUDA_SUCCESS;
    });
  }

 private:
  struct Capture {
    CUgraph graph = nullptr;
    std::vector<CUgraphNode> newest;  ///< What the next node depends on.
  };

  template <class Action>
  CUresult within(CUstream stream, const Action& action) {
    const std::scoped_lock lock(mutex_);
    const auto found = open_.find(stream);
    return found == open_.end() ? CUDA_ERROR_ILLEGAL_STATE : action(found->second);
  }

  std::mutex mutex_;
  std::map<CUstream, Capture> open_;
};

inline CUgraphNode add_conditional(CUgraph graph, std::vector<CUgraphNode> parents,
                                   CUDA_CONDITIONAL_NODE_PARAMS& kind) {
  graph->nodes.push_back({graph->nodes.size(), kind.type == CU_GRAPH_COND_TYPE_IF ? "if" : "while",
                          0, false, false, std::move(parents), std::make_shared<CUgraph_st>()});
  CUgraphNode_st& node = graph->nodes.back();
  node.body_handle = node.body.get();
  kind.phGraph_out = &node.body_handle;
  return &node;
}

/// A node may get other arguments and another grid. Ingot never gives it another function.
inline CUresult change(CUgraphExec executable, CUgraphNode node,
                       const CUDA_KERNEL_NODE_PARAMS& kernel) {
  if (!executable->graph->has(node) || node->function != reinterpret_cast<const char*>(kernel.func))
    return CUDA_ERROR_INVALID_VALUE;
  node->blocks = kernel.gridDimX;
  return CUDA_SUCCESS;
}

inline void write(const CUgraph_st& graph, std::ostream& out) {
  out << '[';
  for (const CUgraphNode_st& node : graph.nodes) {
    out << (node.place == 0 ? "" : ", ") << R"({"function": ")" << node.function
        << R"(", "blocks": )" << node.blocks << R"(, "early": )" << node.uses_pdl
        << R"(, "carveout": )" << node.has_carveout << R"(, "parents": [)";
    for (size_t i = 0; i < node.parents.size(); ++i)
      out << (i == 0 ? "" : ", ") << node.parents[i]->place;
    out << ']';
    if (node.body) write(*node.body, out << R"(, "body": )");
    out << '}';
  }
  out << ']';
}

}  // namespace mock
