// Moves each Measure up to an earlier one, if it needs nothing that is decided between them. One
// subgraph then computes all their operands, and the host waits at most once for them all.
#pragma once

#include "jit/schedule/counts.h"

namespace ingot::jit {

class Hoisting {
 public:
  struct Order {
    ir::Values flow;
    /// By the id of a Measure: the tensors that it and those moved up to it read.
    std::map<int, ir::Values> measured;
  };

  Hoisting(const ir::Graph& graph, const Counts& counts);

  /// The nodes are all the flow of one scope.
  [[nodiscard]] Order reorder(const ir::Values& flow, bool may_move) const;

 private:
  [[nodiscard]] bool reads_tensor(ir::Value node) const;

  const Counts& counts_;
  /// The id of the last flow node that a node needs: for a size, or for its result.
  ir::NodeMap<int> needs_;
};

}  // namespace ingot::jit
