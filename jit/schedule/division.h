// Dividing an engine by layers among the GPUs of one PC. Each takes a run of the graph's nodes.
#pragma once

#include "ir/graph.h"
#include "jit/lower/passes.h"
#include "jit/schedule/cards.h"

namespace ingot::jit {

/// Where the next card takes over.
struct Cut {
  int first = 0;  ///< The id of that one's first node.
  /// What crosses, and is known long before the cut. Each group can be on its way meanwhile.
  std::vector<ir::Values> early{};
};

/// Whether each subgraph that reads it works it out for itself: a view, or what follows from
/// weights.
bool is_free(ir::Value x, const ir::NodeMap<Variance>& variance);

/// One for each card but the first. Cards get work in proportion to their speed, as far as their
/// memory allows, and near that point the cut goes where the fewest bytes cross. Sizes that `usual`
/// lacks are guessed.
std::vector<Cut> divide(const ir::Graph& graph, const Cards& cards, const ir::SymValues& usual);

}  // namespace ingot::jit
