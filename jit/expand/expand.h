// The JIT's first pass. An engine says what is meant; this says it again in what a target has
// kernels for.
#pragma once

#include "codegen/program.h"
#include "ir/graph.h"

namespace ingot::jit {

struct Expanded {
  ir::Graph graph;
  std::vector<int> sources;  ///< By each node's id, the id of the engine's node that it is for.
};

/// Spells out each composite operation that no family of kernels takes, which may add loops, and
/// attention's masks and groups. The early flow is left out, since binding the sizes has done it.
/// Each Shard becomes that of `rank`.
Expanded expand(const ir::Graph& graph, const codegen::Target& target, int64_t rank);

}  // namespace ingot::jit
