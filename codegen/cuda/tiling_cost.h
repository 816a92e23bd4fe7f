// A model of how long a matrix product takes with a given tiling.
#pragma once

#include "codegen/cuda/tiling.h"

namespace ingot::codegen::cuda {

constexpr int64_t kDriverBytes = 1024;  ///< Of shared memory, for each block.

/// How many blocks fit on one SM.
int64_t residents(const Tiling& tiling, const Target& target);

/// In clocks. It leaves out what all tilings pay alike, such as the first reading of the operands.
double cost(const Tiling& tiling, const ProductSizes& sizes, const Target& target);

}  // namespace ingot::codegen::cuda
