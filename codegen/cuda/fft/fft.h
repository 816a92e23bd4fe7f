// Fourier transforms.
#pragma once

#include "codegen/cuda/families.h"

namespace ingot::codegen::cuda::fft {

Family family();

}  // namespace ingot::codegen::cuda::fft
