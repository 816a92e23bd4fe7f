// Sampling between elements, as a warp of an image does.
#pragma once

#include "codegen/cuda/families.h"

namespace ingot::codegen::cuda::sample {

Family family();

}  // namespace ingot::codegen::cuda::sample
