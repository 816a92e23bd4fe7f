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

/// A stream. With `overlaps`, each kernel of a recording may start before those that it follows
/// end.
std::unique_ptr<Queue> make_cuda_queue(std::shared_ptr<const CudaContext> cuda,
                                       std::optional<void*> stream, bool overlaps);

}  // namespace ingot::runtime
