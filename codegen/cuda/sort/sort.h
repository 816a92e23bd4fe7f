// Sorting, and top-k by selection.
#pragma once

#include "codegen/cuda/families.h"

namespace ingot::codegen::cuda::sort {

Family family();

}  // namespace ingot::codegen::cuda::sort
