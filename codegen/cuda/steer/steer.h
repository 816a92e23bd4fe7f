// The kernels that steer a schedule, and hand tensors on.
#pragma once

#include "codegen/cuda/families.h"

namespace ingot::codegen::cuda::steer {

Family family();

}  // namespace ingot::codegen::cuda::steer
