// Pointwise kernels, reductions and norms: whatever is a nest of loops.
#pragma once

#include "codegen/cuda/families.h"

namespace ingot::codegen::cuda::loops {

Family family();

}  // namespace ingot::codegen::cuda::loops
