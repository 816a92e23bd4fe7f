// Launches as a CUDA graph. A graph only saves time: once the driver has refused to make, update or
// launch one, its kernels are launched one by one.
#pragma once

#include "runtime/cuda_driver.h"
#include "runtime/device.h"

namespace ingot::runtime {

class CudaGraph : public Recording {
 public:
  /// It is captured on `stream`, which the app knows nothing of. With `overlaps`, each kernel may
  /// start before those that it follows end.
  CudaGraph(std::shared_ptr<const CudaContext> cuda, CUstream stream, Launches launches,
            bool overlaps);

  /// Changes only the nodes that differ. Gives false if that would take other kernels or edges.
  bool update(const Launches& launches);
  void launch(CUstream stream) const;

  [[nodiscard]] bool is_refused() const override { return !executable_; }

 private:
  void instantiate(CUstream capturing);
  void add_node(CUstream capturing, const Launch& launch);
  std::shared_ptr<CUgraph_st> end_capture(CUstream capturing) const;
  /// Gives the graph up if the request fails, unless the GPU is lost.
  template <class Request>
  void attempt(const Request& request) const;

  std::shared_ptr<const CudaContext> cuda_;
  Launches launches_;
  bool overlaps_;
  std::shared_ptr<CUgraph_st> graph_;
  std::vector<CUgraphNode> nodes_;
  mutable std::shared_ptr<CUgraphExec_st> executable_;
};

}  // namespace ingot::runtime
