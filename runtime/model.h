// An engine that has been loaded on a device.
#pragma once

#include "jit/script.h"
#include "runtime/constants.h"

namespace ingot::runtime {

struct ModelOptions {
  bool random_weights = false;  ///< Lets an engine without weights run, for timing.
};

struct LoadedPlan {
  jit::Plan plan;
  std::vector<Address> constants;  ///< See Constants::prepare.
};

/// Safe on any thread.
class Model {
 public:
  /// Plans, compiles and prepares weights for the usual sizes, so that no first run stalls.
  Model(std::shared_ptr<Runtime> runtime, std::shared_ptr<const ir::Engine> engine,
        const ModelOptions& options = {});

  /// Null if the engine is straight.
  [[nodiscard]] const jit::Script* script() const { return script_ ? &*script_ : nullptr; }
  /// Of a straight engine, or of a segment of the script. It lives as long as this does.
  const LoadedPlan& plan_for(const ir::SymValues& sizes, size_t segment = 0);

  [[nodiscard]] Runtime& runtime() const { return *runtime_; }
  [[nodiscard]] const ir::Engine& engine() const { return *engine_; }
  [[nodiscard]] const std::shared_ptr<const ir::Engine>& shared_engine() const { return engine_; }
  int64_t device_bytes();

 private:
  /// A straight graph: the engine's, or a segment's.
  struct Stretch {
    const ir::Graph& graph;
    ir::Sym sizes_agree;
    std::map<jit::Regime, LoadedPlan> plans{};
  };

  const LoadedPlan& load(Stretch& stretch, jit::Regime regime);
  [[nodiscard]] jit::Plan plan(const Stretch& stretch, jit::Regime regime) const;
  void compile(std::span<const jit::Plan> plans);
  const LoadedPlan& keep(Stretch& stretch, jit::Regime regime, jit::Plan plan);

  std::shared_ptr<Runtime> runtime_;
  std::shared_ptr<const ir::Engine> engine_;
  std::optional<jit::Script> script_;
  std::mutex mutex_;
  Constants constants_;
  std::deque<Stretch> stretches_;
};

}  // namespace ingot::runtime
