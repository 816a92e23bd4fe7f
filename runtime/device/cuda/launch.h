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
  /// One that `decides` gets the handle of its conditional node, if it is in a graph.
  CudaLaunch(const CudaContext& cuda, const Launch& launch,
             std::optional<CUgraphConditionalHandle> handle);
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

/// Any launch but a conditional, with its fetches.
void start(const CudaContext& cuda, const Launch& launch, CUstream stream, bool uses_pdl,
           std::optional<CUgraphConditionalHandle> handle = {});

/// One after another, with a wait for each decision. With `uses_pdl`, a kernel may start before the
/// one before it ends.
void start_in_order(const CudaContext& cuda, std::span<const Launch> launches, CUstream stream,
                    bool uses_pdl);

/// A stream. With `uses_pdl`, each kernel of a recording may start before those that it follows
/// end.
std::unique_ptr<Queue> make_cuda_queue(std::shared_ptr<const CudaContext> cuda,
                                       std::shared_ptr<CudaMemory> memory,
                                       const CudaStreams& streams, std::optional<void*> stream,
                                       bool uses_pdl);

}  // namespace ingot::runtime
