// An engine that has been loaded on a device.
#pragma once

#include <atomic>

#include "jit/schedule/schedule.h"
#include "runtime/memory/weights.h"

namespace ingot::runtime {

struct ModelOptions {
  WeightOptions weights{};
  bool loads_weights = true;
  bool allows_code = false;
  std::optional<Portability> portability{};  ///< Else the cache decides.
};

/// Safe on any thread.
class Model {
 public:
  /// Plans, compiles and prepares weights for the usual sizes, so that no first run stalls.
  Model(std::shared_ptr<Runtime> runtime, std::shared_ptr<const ir::Engine> engine,
        const ModelOptions& options = {});

  [[nodiscard]] const jit::Schedule& schedule() const { return *schedule_; }
  [[nodiscard]] int64_t ranks() const { return ranks_; }
  [[nodiscard]] int64_t rank() const { return rank_; }
  /// It lives as long as this does. Sizes that are not usual may have to wait for a compiler.
  LoadedPlan& plan_for(const ir::Bounds& sizes, size_t subgraph);

  LoadedPlan& usual_plan(size_t subgraph) { return *find({subgraph, {}}); }

  /// Has all that these sizes need compiled in the background. Gives whether that has ended.
  bool prepare(const ir::SymValues& sizes);
  void forget_variants();

  /// Takes the weights of an engine that differs in nothing else.
  void refit(std::shared_ptr<const ir::Engine> engine);
  void reload_weights(const WeightOptions& options);
  [[nodiscard]] uint64_t refit_count() const { return refit_count_; }
  /// Of the graph, and of the weights that it has now.
  Digest fingerprint();

  [[nodiscard]] Runtime& runtime() const { return *runtime_; }
  [[nodiscard]] const std::shared_ptr<Runtime>& shared_runtime() const { return runtime_; }
  /// Where the app's memory for this input must be: on the first device, unless it is state.
  [[nodiscard]] size_t device_for(const std::string& input) const;
  /// The one that was loaded. After a refit, `weights` has another.
  [[nodiscard]] const ir::Engine& engine() const { return *engine_; }
  Weights& weights() { return weights_; }

 private:
  using Key = std::pair<size_t, jit::Regime>;

  [[nodiscard]] Runtime& runtime_of(size_t subgraph) const {
    return runtime_->on(schedule_->subgraphs[subgraph].device);
  }
  LoadedPlan* find(const Key& key);
  void load(const Key& key);
  /// The first plan on the way to these sizes' own that is not loaded, or else that one.
  Key key_for(const ir::Bounds& sizes, size_t subgraph);
  std::vector<const LoadedPlan*> loaded_plans();

  std::shared_ptr<Runtime> runtime_;
  std::shared_ptr<const ir::Engine> engine_;
  int64_t ranks_;
  int64_t rank_;
  std::shared_ptr<const jit::Schedule> schedule_;
  std::optional<Portability> portability_;
  std::mutex mutex_;
  std::map<Key, std::unique_ptr<LoadedPlan>> plans_;
  std::map<Key, std::shared_ptr<const Kernels>> awaited_;  ///< By plans that are not loaded yet.
  Weights weights_;
  std::atomic<uint64_t> refit_count_ = 0;
};

/// Fails if the engine carries any.
void refuse_code(const ir::Engine& engine);

// How much of a device's memory a shape takes.

/// In bytes. All but the weights are for one context.
struct Needs {
  int64_t weights = 0;
  int64_t scratch = 0;
  int64_t counters = 0;
  int64_t inputs = 0;
  int64_t outputs = 0;
  bool are_exact = true;  ///< With several subgraphs, they are only the least that it takes.
};

/// Enough for the generic kernels and for the special ones. The weights are loaded.
Needs find_needs(Model& model, const ir::SymValues& sizes);
/// Of scratch and counters, with the generic kernels of the usual plans. It compiles nothing.
Needs generic_needs(Model& model, const ir::SymValues& sizes);

/// Before anything is loaded. Without sizes, it counts only the weights.
int64_t least_bytes(const ir::Engine& engine, const jit::Schedule& schedule,
                    const std::vector<jit::Plan>& usual_plans,
                    const std::optional<ir::SymValues>& sizes, int64_t weight_budget);

}  // namespace ingot::runtime
