// Runs a model's schedule. The host steers, and reads back the sizes that data decides; all
// arithmetic on tensors stays on the device.
#pragma once

#include "runtime/exec/collectives.h"
#include "runtime/exec/ports.h"
#include "runtime/exec/subgraph_runner.h"

namespace ingot::runtime {

/// A subgraph whose sizes and addresses are set, or a collective.
using Work = std::variant<SubgraphRunner*, Launch>;

class Executor {
 public:
  Executor(ExecutionState& state, Ports& ports);

  /// Places the outputs once their sizes are known. Given an observer, it shows each subgraph just
  /// before it runs, and does not run the closing ones.
  void run(const Observer& observe = {});
  /// For the first device's queue, but no longer than other ranks may keep it.
  void wait();
  /// Fails if the ranks have lost each other, or disagree.
  void expect_sound_ranks();

  /// After a change of the options, or of the tactics.
  void reconsider();

 private:
  static constexpr size_t kMostShapes = 16;

  /// All the work of a straight schedule, as one recording.
  struct Whole {
    std::unique_ptr<Recording> recording;
    Ints revisions;  ///< Of the runners' launches in it.
    std::vector<Variant> variants;
    int64_t listing = -1;
  };

  void run_straight(const Observer& observe);
  void run_divided(const Observer& observe);
  void perform(const Work& work, const Observer& observe);
  /// Gives false, and runs nothing, if some of the work cannot be recorded now.
  bool replay_whole();
  void record(Whole& whole, const std::vector<SubgraphRunner*>& runners);
  void count(const Launch& collective);

  ExecutionState& state_;
  Ports& ports_;
  const jit::Schedule& schedule_;
  std::deque<SubgraphRunner> runners_;
  std::optional<Collectives> collectives_;
  std::vector<Work> listed_;  ///< Of a straight schedule.
  int64_t listings_ = 0;
  Recent<ir::SymValues, Whole> wholes_{kMostShapes};
};

}  // namespace ingot::runtime
