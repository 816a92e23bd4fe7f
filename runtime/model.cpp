#include "runtime/model.h"

#include "jit/assumptions.h"
#include "support/error.h"

namespace ingot::runtime {

Model::Model(std::shared_ptr<Runtime> runtime, std::shared_ptr<const ir::Engine> engine,
             const ModelOptions& options)
    : runtime_(std::move(runtime)),
      engine_(std::move(engine)),
      sizes_agree_(jit::sizes_agree(engine_->graph)),
      constants_(*runtime_, *engine_) {
  check(options.random_weights || !engine_->is_stripped(),
        "the engine was built without its weights: build it again with them, or time it with "
        "random weights");
  load({});
}

const LoadedPlan& Model::plan_for(const ir::SymValues& sizes) {
  const bool agree = evaluate(sizes_agree_, sizes) != 0;
  const LoadedPlan& narrow = load({agree, false});
  return narrow.plan.needs_wide_indices(sizes) ? load({agree, true}) : narrow;
}

const LoadedPlan& Model::load(jit::Regime regime) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = plans_.find(regime); found != plans_.end()) return found->second;
  jit::Plan plan =
      make_plan(*engine_, runtime_->device().target(), regime, runtime_->compile_threads());
  std::vector<const codegen::Program*> programs;
  for (const jit::Steps* steps : {&plan.steps, &plan.preparation}) {
    for (const jit::Step& step : *steps) {
      for (const codegen::Program& program : step.programs) programs.push_back(&program);
    }
  }
  runtime_->load(programs);
  std::vector<Address> constants = constants_.prepare(plan);
  return plans_[regime] = {std::move(plan), std::move(constants)};
}

int64_t Model::device_bytes() {
  const std::scoped_lock lock(mutex_);
  return constants_.bytes();
}

}  // namespace ingot::runtime
