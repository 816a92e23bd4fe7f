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

 private:
  void add_node(CUstream capturing, const Launch& launch, bool overlaps);
  std::shared_ptr<CUgraph_st> end_capture(CUstream capturing) const;

  std::shared_ptr<const CudaContext> cuda_;
  Launches launches_;
  std::shared_ptr<CUgraph_st> graph_;
  std::vector<CUgraphNode> nodes_;
  std::shared_ptr<CUgraphExec_st> executable_;
};

}  // namespace ingot::runtime
