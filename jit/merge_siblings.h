#pragma once

#include "jit/views.h"

namespace ingot::jit {

/// Makes one product of those that multiply the same matrix by weights, such as attention's
/// queries, keys and values. The weights and their biases are joined at load.
Graph merge_siblings(const Graph& graph);

}  // namespace ingot::jit
