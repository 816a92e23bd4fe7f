#pragma once

#include "ir/graph.h"

namespace ingot::aot {

/// Finds softmax(Q Kᵀ · scale + mask) V, however it was spelled, and makes it one Attention
/// node, so that the scores are never stored.
ir::Graph raise_attention(const ir::Graph& graph);

}  // namespace ingot::aot
