// ONNX's loops, which may carry sequences and optionals.
#pragma once

#include "aot/compounds.h"
#include "ir/vocabulary/flow.h"

namespace ingot::aot {

/// As `repeat`, for any values. A few small trips of a loop that `is_innermost` are written out,
/// since on a GPU each trip costs about as much as three kernels.
Values repeat_any(Graph& graph, const Sym& limit, const Values& first, const LoopBody& body,
                  bool is_innermost = false);

}  // namespace ingot::aot
