// A launch in the form that the driver takes.
#pragma once

#include "runtime/cuda_driver.h"
#include "runtime/device.h"

namespace ingot::runtime {

struct CudaFunction : Function {
  std::shared_ptr<CUmod_st> module;
  CUfunction handle = nullptr;
  unsigned threads = 0;
  unsigned shared_bytes = 0;
};

class CudaLaunch {
 public:
  CudaLaunch(const CudaContext& cuda, const Launch& launch);
  CudaLaunch(const CudaLaunch&) = delete;
  CudaLaunch& operator=(const CudaLaunch&) = delete;
  ~CudaLaunch() = default;

  /// With `starts_early`, it may start before the kernels that it follows end.
  void start(CUstream stream, bool starts_early);
  void replace(CUgraphExec graph, CUgraphNode node);

 private:
  const CudaContext& cuda_;
  const CudaFunction& function_;
  unsigned blocks_;
  std::vector<uint64_t> words_;  ///< A 32-bit parameter takes the low half of its word.
  std::vector<CUtensorMap> maps_;
  std::vector<void*> parameters_;
};

}  // namespace ingot::runtime
