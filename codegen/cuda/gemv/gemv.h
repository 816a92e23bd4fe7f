// Products of a few rows, whose time goes to reading the second operand.
#pragma once

#include "codegen/cuda/families.h"

namespace ingot::codegen::cuda::gemv {

Family family();

}  // namespace ingot::codegen::cuda::gemv
