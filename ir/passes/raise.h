// Passes that find what an exporter spelled out in small operations, and make it one node again.
#pragma once

#include "ir/graph.h"
#include "ir/vocabulary/ops.h"

namespace ingot::ir {

/// Finds x / sqrt(mean(x²) + ε), with or without the mean taken from x first, and makes it one
/// Normalize node: one kernel, whose statistics cannot overflow a 16-bit type.
Graph raise_norms(const Graph& graph);

/// Finds softmax(Q Kᵀ · scale + mask) V, however it was spelled, and makes it one Attention
/// node, so that the scores are never stored.
Graph raise_attention(const Graph& graph);

/// Both of the above. The JIT runs them again once it knows more of the sizes, which can show what
/// they could not see at build time.
Graph raise_operations(const Graph& graph);

/// Tells each Attention what its operands spell out: which heads share keys and values, and the
/// causal mask, the window and the valid length that its bias holds. A kernel can skip what those
/// hide, but must compute all of a bias.
Graph raise_attention_structure(const Graph& graph);

// Small matchers that see through the different ways of spelling one thing.

/// `x` before any casts between floating-point types.
Value before_casts(Value x);

/// The v of sqrt(v), or null.
Value match_root(Value x);

struct Scaled {
  Value value;
  double factor = 1;
};

/// Matches value * c, c * value and value / c.
std::optional<Scaled> match_scaled(Value x);

}  // namespace ingot::ir
