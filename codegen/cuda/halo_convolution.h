// Instantiates kernels/halo_convolution.cuh.
#pragma once

#include "codegen/program.h"

namespace ingot::codegen::cuda {

/// None, unless the product is a convolution whose weights fit in shared memory.
Candidates halo_convolutions(const MatrixProduct& product, const Kernel& kernel,
                             const Target& target);

/// Whether the images are large enough to repay each block's fetching all the weights.
bool has_many_patches(const MatrixProduct& product, const Target& target);

}  // namespace ingot::codegen::cuda
