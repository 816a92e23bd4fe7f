// Group norms, as kernels can walk them best. Other norms need no lowering.
#pragma once

#include "codegen/target.h"
#include "jit/layouts.h"

namespace ingot::jit {

/// Null for a norm that is to stay as it is.
Value lower_norm(Value x, const Normalize& op, const codegen::Target& target);

}  // namespace ingot::jit
