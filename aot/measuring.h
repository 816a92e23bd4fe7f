// From integers in tensors to sizes. One that is not a literal becomes a late size.
#pragma once

#include "aot/layer.h"
#include "ir/engine.h"
#include "ir/ops.h"

namespace ingot::aot {

using namespace ir;  // NOLINT(google-build-using-namespace)

/// The only element of `x`, rounded toward zero.
Sym measured(Value x);
/// The same for a count. One that is negative counts as zero.
Sym measured_count(Value x);
/// A symbol for a size whose formula would swell those that are made from it. A negative one
/// counts as zero.
Sym abbreviated(Graph& graph, const Sym& size);

/// Whether it is an integer from data, of which not even the sign is known.
bool is_any_number(const Sym& number);

/// Each element of a tensor of fixed shape, as a scalar. Those that do not depend on data are
/// literals, or else arithmetic that the host can do, whatever the rest depend on.
Values elements_apart(Value x, const WeightReader& read);

}  // namespace ingot::aot
