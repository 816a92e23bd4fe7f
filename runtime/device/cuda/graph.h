// Launches as a CUDA graph. A graph only saves time: once the driver has refused to make, update or
// launch one, its kernels are launched one by one.
#pragma once

#include "runtime/device/cuda/launch.h"

namespace ingot::runtime {

/// What a launch became in a graph.
struct GraphPart {
  Launch launch;
  std::vector<CUgraphNode> last_nodes{};             ///< A kernel has one node.
  std::optional<CUgraphConditionalHandle> handle{};  ///< That it sets, or else is steered by.
  CUgraph body_graph = nullptr;
  std::vector<GraphPart> body{};
};

class CudaGraph : public Recording {
 public:
  /// It is captured on `stream`, which the app knows nothing of. With `uses_pdl`, each kernel may
  /// start before those that it follows end.
  CudaGraph(std::shared_ptr<const CudaContext> cuda, CUstream stream, Launches launches,
            bool uses_pdl);

  /// Changes only the nodes that differ. Gives false if that would take other kernels or edges.
  bool update(const Launches& launches);
  void launch(CUstream stream) const;

  [[nodiscard]] bool is_refused() const override { return !executable_; }

 private:
  void instantiate(CUstream capturing);
  void update(std::vector<GraphPart>& parts, const Launches& launches) const;
  /// Gives the graph up if the request fails, unless the GPU is lost.
  template <class Request>
  void attempt(const Request& request) const;

  std::shared_ptr<const CudaContext> cuda_;
  Launches launches_;
  bool uses_pdl_;
  std::shared_ptr<CUgraph_st> graph_;
  std::vector<GraphPart> parts_;
  mutable std::shared_ptr<CUgraphExec_st> executable_;
};

/// Adds launches, conditional ones too, to the graph that the app is capturing on `stream`. `spare`
/// is a stream that it knows nothing of.
void join_capture(const CudaContext& cuda, const Launches& launches, CUstream stream,
                  CUstream spare, bool uses_pdl);

}  // namespace ingot::runtime
