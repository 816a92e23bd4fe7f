// An engine that has been loaded on a device.
#pragma once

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

  /// It lives as long as this does.
  const LoadedPlan& plan_for(const ir::SymValues& sizes);

  [[nodiscard]] Runtime& runtime() const { return *runtime_; }
  [[nodiscard]] const ir::Engine& engine() const { return *engine_; }
  int64_t device_bytes();

 private:
  const LoadedPlan& load(jit::Regime regime);

  std::shared_ptr<Runtime> runtime_;
  std::shared_ptr<const ir::Engine> engine_;
  ir::Sym sizes_agree_;
  std::mutex mutex_;
  Constants constants_;
  std::map<jit::Regime, LoadedPlan> plans_;
};

}  // namespace ingot::runtime
