// Maps whose inputs lie along other loops than their result. A block reads a tile the way that the
// inputs lie, and turns it in shared memory, so that both its loads and its stores are coalesced.
#pragma once

#include "codegen/cuda/families.h"

namespace ingot::codegen::cuda::transpose {

Family family();

}  // namespace ingot::codegen::cuda::transpose
