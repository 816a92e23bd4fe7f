// Convolutions of stride 1 that work by patches with a halo, and so fetch each pixel once for all
// taps. Other convolutions are implicit GEMMs.
#pragma once

#include "codegen/cuda/families.h"

namespace ingot::codegen::cuda::conv {

Family family();

}  // namespace ingot::codegen::cuda::conv
