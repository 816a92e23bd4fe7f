// One inference's way through the tasks of a schedule. It keeps the tensors that they pass to each
// other, and moves those that another device needs.
#pragma once

#include "runtime/exec/executor.h"

namespace ingot::runtime {

struct Route {
  ExecutionState& state;
  Ports& ports;
  std::deque<SubgraphRunner>& runners;
  std::optional<Collectives>& collectives;
};

/// Unless the schedule is straight, `take` must start each piece of work at once.
void walk(const Route& route, const std::function<void(const Work&)>& take);

}  // namespace ingot::runtime
