// Quantized weights stay as small in a GPU's memory as they are in the model, and the kernels that
// read them expand them in registers.
#pragma once

#include "jit/layouts.h"

namespace ingot::jit {

/// A value equal to the constant `x`. If arithmetic makes `x` of much less, such as codes and a few
/// scales, only that is stored, with the codes packed along `axis`.
Value keep_packed(Value x, int64_t axis, Layouts& layouts);

}  // namespace ingot::jit
