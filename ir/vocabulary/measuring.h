// From integers in tensors to sizes. One that is not a literal becomes a data-dependent size.
#pragma once

#include "ir/vocabulary/ops.h"

namespace ingot::ir {

/// The only element of `x`, rounded toward zero.
Sym measured(Value x);
/// The same for a count. One that is negative counts as zero.
Sym measured_count(Value x);
/// The condition that an element of `flags` is true.
Sym is_any_true(Value flags);
/// A symbol for a size whose formula would swell those that are made from it. A negative one
/// counts as zero.
Sym abbreviated(Graph& graph, const Sym& size);

/// Whether it is an integer from data, of which not even the sign is known.
bool is_any_number(const Sym& number);

}  // namespace ingot::ir
