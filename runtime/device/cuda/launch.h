// A launch in the form that the driver takes.
#pragma once

#include "runtime/device/cuda/driver.h"
#include "runtime/device/cuda/memory.h"
#include "runtime/device/cuda/occupancy.h"
#include "runtime/device/cuda/streams.h"
#include "runtime/device/device.h"

namespace ingot::runtime {

struct CudaFunction : Function {
  std::shared_ptr<CUmod_st> module;
  CUfunction handle = nullptr;
  unsigned threads = 0;
  Occupancy occupancy;
};

class CudaLaunch {
 public:
  CudaLaunch(const CudaContext& cuda, const Launch& launch);
  CudaLaunch(const CudaLaunch&) = delete;
  CudaLaunch& operator=(const CudaLaunch&) = delete;
  ~CudaLaunch() = default;

  /// With `uses_pdl`, it may start before the kernels that it follows end.
  void start(CUstream stream, bool uses_pdl);
  void replace(CUgraphExec graph, CUgraphNode node);

 private:
  const CudaContext& cuda_;
  const CudaFunction& function_;
  unsigned blocks_;
  LaunchHints hints_;
  std::vector<uint64_t> words_;  ///< A 32-bit parameter takes the low half of its word.
  std::vector<CUtensorMap> maps_;
  std::vector<void*> parameters_;
};

/// One after another. With `uses_pdl`, a kernel may start before the one before it ends.
void start_in_order(const CudaContext& cuda, std::span<const Launch> launches, CUstream stream,
                    bool uses_pdl);

// Launches as a CUDA graph. A graph only saves time: once the driver has refused to make, update or
// launch one, its kernels are launched one by one.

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
  void add_node(CUstream capturing, const Launch& launch);
  std::shared_ptr<CUgraph_st> end_capture(CUstream capturing) const;
  /// Gives the graph up if the request fails, unless the GPU is lost.
  template <class Request>
  void attempt(const Request& request) const;

  std::shared_ptr<const CudaContext> cuda_;
  Launches launches_;
  bool uses_pdl_;
  std::shared_ptr<CUgraph_st> graph_;
  std::vector<std::vector<CUgraphNode>> nodes_;  ///< The last of each launch. A kernel has one.
  mutable std::shared_ptr<CUgraphExec_st> executable_;
};

/// A stream. With `uses_pdl`, each kernel of a recording may start before those that it follows
/// end.
std::unique_ptr<Queue> make_cuda_queue(std::shared_ptr<const CudaContext> cuda,
                                       std::shared_ptr<CudaMemory> memory,
                                       const CudaStreams& streams, std::optional<void*> stream,
                                       bool uses_pdl);

}  // namespace ingot::runtime
