// Attention to a paged cache of keys and values.
#pragma once

#include "codegen/cuda/families.h"

namespace ingot::codegen::cuda::paged {

Family family();

}  // namespace ingot::codegen::cuda::paged
