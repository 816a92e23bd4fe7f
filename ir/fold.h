#pragma once

#include "ir/graph.h"

namespace ingot::ir {

/// Computes a node whose inputs are literals, if the result is small or uniform; else gives null.
/// Elements may depend on sizes, so this is where a model's shape arithmetic ends.
Value fold(const Node& node, Graph& graph);

}  // namespace ingot::ir
