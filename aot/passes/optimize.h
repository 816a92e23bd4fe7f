#pragma once

#include "ir/graph.h"

namespace ingot::aot {

/// Runs the passes that hold for every device. The JIT runs them again once it knows more of the
/// sizes, which can show what they could not see at build time.
ir::Graph optimize(const ir::Graph& graph);

}  // namespace ingot::aot
