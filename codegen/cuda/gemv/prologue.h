// The row that a block makes for itself, in shared memory, before it multiplies.
#pragma once

#include "codegen/cuda/common/source.h"

namespace ingot::codegen::cuda::gemv {

/// Defines `prologue`, which waits for the inputs and leaves the row at `offset`. Gives the end of
/// the shared memory that it uses.
int64_t print_prologue(Source& source, const Prologue& prologue, DType type, int threads,
                       int64_t offset);

}  // namespace ingot::codegen::cuda::gemv
