// What a walk through a schedule leaves for the device to do.
#pragma once

#include "runtime/exec/subgraph_runner.h"

namespace ingot::runtime {

struct Work;
using Works = std::vector<Work>;

/// A branch or a loop that the last steering kernel before it decides on.
struct SteeredWork {
  Works body;
  bool repeats;
};

/// A subgraph whose sizes and addresses are set, a collective, or such a branch or loop.
struct Work : std::variant<SubgraphRunner*, Launch, SteeredWork> {
  using variant::variant;

  template <class... Cases>
  void visit(const Cases&... cases) const {
    std::visit(Match{cases...}, static_cast<const variant&>(*this));
  }
};

/// Those within branches and loops too.
std::vector<SubgraphRunner*> runners_in(const Works& works);

/// All of it, once its runners are prepared. Steering kernels leave their decisions at `decision`.
Launches launches_of(const Works& works, Address decision);

}  // namespace ingot::runtime
