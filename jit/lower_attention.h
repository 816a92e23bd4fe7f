// Puts attention in a form that the target has a kernel for, so that its scores are never stored.
#pragma once

#include "codegen/target.h"
#include "jit/layouts.h"

namespace ingot::jit {

/// Whether heads of these queries and values fit the tensor cores' kernel. `type` is the values'.
bool attends_on_tensor_cores(Value q, Value v, DType type, const codegen::Target& target);

/// An Attention; or its steps one by one, where they are quicker or there is no such kernel.
Value lower_attention(Values inputs, const Attention& op, const codegen::Target& target,
                      Layouts& layouts);

}  // namespace ingot::jit
