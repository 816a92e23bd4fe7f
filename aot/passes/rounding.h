// Rounds float32 weights to a 16-bit type, fast enough for billions of them.
#pragma once

#include "ir/tensor.h"

namespace ingot::aot {

/// Whether the largest finite magnitude is zero or a normal number of `type`. If so, no element
/// overflows, and what underflows is negligible beside it.
bool fits(const ir::Tensor& weight, ir::DType type);

/// Each element is what `ir::convert` gives.
ir::Tensor rounded(const ir::Tensor& weight, ir::DType type);

}  // namespace ingot::aot
