// Runs a model's schedule. The host steers, and reads back the sizes that data decides; all
// arithmetic on tensors stays on the device.
#pragma once

#include "runtime/exec/ports.h"
#include "runtime/exec/subgraph_runner.h"

namespace ingot::runtime {

class Executor {
 public:
  Executor(ExecutionState& state, Ports& ports);

  /// Places the outputs once their sizes are known. Given an observer, it shows each subgraph just
  /// before it runs, and does not run the last.
  void run(const Observer& observe = {});

  /// After a change of the options, or of the tactics.
  void reconsider();
  /// Of the tensors that subgraphs pass to each other.
  [[nodiscard]] int64_t bytes() const { return pool_.bytes(); }

 private:
  class Walk;

  void launch(SubgraphRunner& runner, const Observer& observe);

  ExecutionState& state_;
  Ports& ports_;
  const jit::Schedule& schedule_;
  MemoryPool pool_;
  std::deque<SubgraphRunner> runners_;
};

}  // namespace ingot::runtime
