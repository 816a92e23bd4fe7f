// Matrix products in tiles, with split-K where tiles are few. A convolution is one whose first
// operand is a view of windows. It takes every product that has no prologue.
#pragma once

#include "codegen/cuda/families.h"

namespace ingot::codegen::cuda::gemm {

Family family();

}  // namespace ingot::codegen::cuda::gemm
