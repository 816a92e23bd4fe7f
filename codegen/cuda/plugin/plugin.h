// A plugin's body, wrapped in a kernel.
#pragma once

#include "codegen/cuda/families.h"

namespace ingot::codegen::cuda::plugin {

Family family();

}  // namespace ingot::codegen::cuda::plugin
