// Non-maximum suppression.
#pragma once

#include "codegen/cuda/families.h"

namespace ingot::codegen::cuda::nms {

Family family();

}  // namespace ingot::codegen::cuda::nms
