// Recurrent layers, whose weights stay in registers.
#pragma once

#include "codegen/cuda/families.h"

namespace ingot::codegen::cuda::rnn {

Family family();

}  // namespace ingot::codegen::cuda::rnn
