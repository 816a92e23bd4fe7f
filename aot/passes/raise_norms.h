#pragma once

#include "ir/graph.h"

namespace ingot::aot {

/// Finds x / sqrt(mean(x²) + ε), with or without the mean taken from x first, and makes it one
/// Normalize node: one kernel, whose statistics cannot overflow a 16-bit type.
ir::Graph raise_norms(const ir::Graph& graph);

}  // namespace ingot::aot
