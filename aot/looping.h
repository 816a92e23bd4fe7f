// ONNX's loops, which may carry sequences and optionals.
#pragma once

#include "aot/compounds.h"
#include "ir/vocabulary/flow.h"

namespace ingot::aot {

/// As `repeat`, for any values.
Values repeat_any(Graph& graph, const Sym& limit, const Values& first, const LoopBody& body);

}  // namespace ingot::aot
