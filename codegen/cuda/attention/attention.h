// Flash attention: on mma.sync, on wgmma with or without TMA, and without tensor cores.
#pragma once

#include "codegen/cuda/families.h"

namespace ingot::codegen::cuda::attention {

Family family();

}  // namespace ingot::codegen::cuda::attention
