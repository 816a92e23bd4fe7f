// Decides which subgraph computes each node, and on which device.
#pragma once

#include "jit/schedule/division.h"
#include "jit/schedule/schedule.h"

namespace ingot::jit {

/// Lists the schedule's tasks and subgraphs. Gives the nodes of each of those, in order.
std::vector<ir::Values> partition(const ir::Engine& engine, std::vector<Cut> cuts,
                                  Schedule& schedule);

/// The scope directly within `outer` that holds `node`. Null if there is none.
ir::Value scope_within(ir::Value outer, ir::Value node);

}  // namespace ingot::jit
