// Running totals, and stream compaction by them, in one pass.
#pragma once

#include "codegen/cuda/families.h"

namespace ingot::codegen::cuda::scan {

Family family();

}  // namespace ingot::codegen::cuda::scan
