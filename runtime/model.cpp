#include "runtime/model.h"

#include "ir/flow.h"
#include "jit/assumptions.h"
#include "support/error.h"

namespace ingot::runtime {

Model::Model(std::shared_ptr<Runtime> runtime, std::shared_ptr<const ir::Engine> engine,
             const ModelOptions& options)
    : runtime_(std::move(runtime)), engine_(std::move(engine)), constants_(*runtime_, *engine_) {
  check(options.random_weights || !engine_->is_stripped(),
        "the engine was built without its weights: build it again with them, or time it with "
        "random weights");
  if (is_straight(engine_->graph)) {
    stretches_.push_back({engine_->graph, jit::sizes_agree(engine_->graph)});
  } else {
    for (const jit::Segment& segment : script_.emplace(jit::write_script(engine_->graph)).segments)
      stretches_.push_back({segment.graph, jit::sizes_agree(segment.graph)});
  }
  std::vector<jit::Plan> plans =
      transformed(stretches_, [&](const Stretch& stretch) { return plan(stretch, {}); });
  compile(plans);
  for (size_t i = 0; i < plans.size(); ++i) keep(stretches_[i], {}, std::move(plans[i]));
}

const LoadedPlan& Model::plan_for(const ir::SymValues& sizes, size_t segment) {
  Stretch& stretch = stretches_[segment];
  const bool agree = evaluate(stretch.sizes_agree, sizes) != 0;
  const LoadedPlan& narrow = load(stretch, {agree, false});
  return narrow.plan.needs_wide_indices(sizes) ? load(stretch, {agree, true}) : narrow;
}

const LoadedPlan& Model::load(Stretch& stretch, jit::Regime regime) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = stretch.plans.find(regime); found != stretch.plans.end())
    return found->second;
  jit::Plan made = plan(stretch, regime);
  compile({&made, 1});
  return keep(stretch, regime, std::move(made));
}

jit::Plan Model::plan(const Stretch& stretch, jit::Regime regime) const {
  return make_plan(stretch.graph, script_ ? ir::Aliases() : engine_->aliases,
                   runtime_->device().target(), regime, runtime_->compile_threads());
}

void Model::compile(std::span<const jit::Plan> plans) {
  std::vector<const codegen::Program*> programs;
  for (const jit::Plan& plan : plans) {
    for (const jit::Steps* steps : {&plan.steps, &plan.preparation}) {
      for (const jit::Step& step : *steps) {
        for (const codegen::Program& program : step.programs) programs.push_back(&program);
      }
    }
  }
  runtime_->load(programs);
}

const LoadedPlan& Model::keep(Stretch& stretch, jit::Regime regime, jit::Plan plan) {
  std::vector<Address> constants = constants_.prepare(plan);
  return stretch.plans[regime] = {std::move(plan), std::move(constants)};
}

int64_t Model::device_bytes() {
  const std::scoped_lock lock(mutex_);
  return constants_.bytes();
}

}  // namespace ingot::runtime
