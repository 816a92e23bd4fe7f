// Runs a model's schedule. All the work between two waits of the host is a **stretch**, and becomes
// one recording. Most schedules are a single stretch, which is walked only when the ports change.
#pragma once

#include "runtime/exec/walk.h"

namespace ingot::runtime {

class Executor {
 public:
  Executor(ExecutionState& state, Ports& ports);

  /// Places the outputs once their sizes, or bounds of those, are known. Given an observer, it
  /// shows each subgraph just before it runs, and does not run the closing ones.
  void run(const Observer& observe = {});
  /// For the first device's queue, but no longer than other ranks may keep it.
  void wait();
  /// Fails if the ranks have lost each other, or disagree.
  void expect_sound_ranks();

  /// Whether the last inference placed this output by a bound of its shape.
  [[nodiscard]] bool is_bounded(size_t output) const;
  /// Waits for that inference.
  Ints learn_shape(size_t output);

  /// After a change of the options, or of the tactics.
  void reconsider();
  /// That it owns.
  [[nodiscard]] int64_t bytes() const { return counts_.bytes(); }

 private:
  static constexpr size_t kMostShapes = 16;

  struct Stretch {
    std::unique_ptr<Recording> recording;
    Ints signature;  ///< It changes whenever the launches do.
    std::vector<Variant> variants;
  };

  void walk_and_start(const Observer& observe);
  void run_divided(const Observer& observe);
  void start(const Works& works, bool is_all, const Observer& observe);
  /// Gives false, and runs nothing, if the work is better started piece by piece, or must be.
  bool start_as_one(const Works& works);
  const Recording& record(const Works& works, const std::vector<SubgraphRunner*>& runners);
  void sign(const Works& works, Ints& signature) const;
  void perform(const Work& work, const Observer& observe);
  void count(const Launch& collective);

  ExecutionState& state_;
  Ports& ports_;
  const jit::Schedule& schedule_;
  std::deque<SubgraphRunner> runners_;
  std::optional<Collectives> collectives_;
  CountTable counts_;
  Walked last_;
  int64_t walks_ = 0;
  std::optional<ir::Bounds> learned_;  ///< Since the last inference.
  bool has_been_captured_ = false;     ///< So the app may run inferences that this never hears of.
  /// By their first runner.
  std::map<const SubgraphRunner*, Recent<ir::SymValues, Stretch>> stretches_;
};

}  // namespace ingot::runtime
