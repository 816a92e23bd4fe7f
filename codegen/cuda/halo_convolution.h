// Instantiates the convolutions that work by patches. See kernels/patches.cuh.
#pragma once

#include "codegen/program.h"

namespace ingot::codegen::cuda {

/// None, unless the product is a convolution that the target can run so. The most promising is
/// first.
Candidates halo_convolutions(const MatrixProduct& product, const Kernel& kernel,
                             const Target& target);

/// Whether the first of those is likely to beat a plain product.
bool prefers_patches(const MatrixProduct& product, const Target& target);

}  // namespace ingot::codegen::cuda
