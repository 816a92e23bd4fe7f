// Running sums and products, with one block for each row.
#pragma once

#include "codegen/cuda/families.h"

namespace ingot::codegen::cuda::scan {

Family family();

}  // namespace ingot::codegen::cuda::scan
