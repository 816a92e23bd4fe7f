#pragma once

#include "runtime/cuda_memory.h"

namespace ingot::runtime {

/// A stream. With `overlaps`, each kernel of a recording may start before those that it follows
/// end.
std::unique_ptr<Queue> make_cuda_queue(std::shared_ptr<const CudaContext> cuda,
                                       std::shared_ptr<CudaMemory> memory,
                                       std::optional<void*> stream, bool overlaps);

}  // namespace ingot::runtime
