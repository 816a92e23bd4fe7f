// RoiAlign: pools of samples within boxes.
#pragma once

#include "codegen/cuda/families.h"

namespace ingot::codegen::cuda::roi {

Family family();

}  // namespace ingot::codegen::cuda::roi
