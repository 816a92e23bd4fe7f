#include "runtime/exec/model.h"

#include <unordered_set>

#include "ir/flow.h"
#include "runtime/exec/ports.h"
#include "runtime/exec/subgraph_runner.h"
#include "support/error.h"

namespace ingot::runtime {
namespace {

int64_t known_bytes(ir::Value port, const ir::SymValues& sizes) {
  const Ints shape = known_shape(port, sizes);
  return contains(shape, -1) ? 0 : ir::element_count(shape) * size_of(port->type);
}

Needs port_needs(const ir::Engine& engine, const ir::SymValues& sizes) {
  Needs needs;
  for (const ir::Value input : engine.graph.inputs()) needs.inputs += known_bytes(input, sizes);
  for (const auto& [name, value] : engine.graph.outputs()) {
    if (!engine.aliases.contains(name)) needs.outputs += known_bytes(value, sizes);
  }
  return needs;
}

void include(Needs& needs, const Inference& inference, const Placement& constants) {
  needs.scratch = std::max(needs.scratch, inference.arena_bytes(constants));
  needs.counters = std::max(needs.counters, inference.binding.counter_bytes);
}

/// The other subgraphs find their own memory: on another device, or once data has decided their
/// sizes.
void for_each_foreseen(const jit::Schedule& schedule, const ir::SymValues& given,
                       const std::function<void(size_t, const ir::SymValues&)>& visit) {
  for (size_t i = 0; i < schedule.subgraphs.size(); ++i) {
    const jit::Subgraph& subgraph = schedule.subgraphs[i];
    if (subgraph.device == 0 && subgraph.is_foreseen && subgraph.may_run(given))
      visit(i, subgraph.foreseen_sizes(given));
  }
}

std::shared_ptr<Constants> constants_of(Model& model) {
  std::shared_ptr<Constants> constants = model.weights().constants();
  check(constants != nullptr, "the model's weights are not loaded: reload or refit them first");
  return constants;
}

}  // namespace

Needs find_needs(Model& model, const ir::SymValues& sizes) {
  const std::shared_ptr<Constants> constants = constants_of(model);
  Needs needs = port_needs(model.engine(), sizes);
  needs.are_exact =
      model.schedule().subgraphs.size() == 1 && model.schedule().subgraphs[0].is_foreseen;
  for_each_foreseen(model.schedule(), sizes, [&](size_t index, const ir::SymValues& own) {
    const LoadedPlan& loaded = model.plan_for(own, index);
    const Specialization wanted =
        loaded.specialization(model.schedule().subgraphs[index].own_sizes(sizes));
    const Variant special{
        std::make_shared<jit::Steps>(write_steps(model.runtime().loader(), wanted)), {}};
    include(needs, {loaded.plan(), special, own}, *constants->place(loaded));
    if (wanted.rewrites)
      include(needs, {loaded.plan(), loaded.generic(), own}, *constants->place(loaded));
  });
  needs.weights = constants->bytes_on(model.runtime());
  return needs;
}

Needs generic_needs(Model& model, const ir::SymValues& sizes) {
  Needs needs;
  for_each_foreseen(model.schedule(), sizes, [&](size_t index, const ir::SymValues& own) {
    if (evaluate(model.schedule().subgraphs[index].sizes_agree, own) == 0) return;
    const LoadedPlan& loaded = model.usual_plan(index);
    include(needs, {loaded.plan(), loaded.generic(), own}, *constants_of(model)->place(loaded));
  });
  return needs;
}

int64_t least_bytes(const ir::Engine& engine, const jit::Schedule& schedule,
                    const std::vector<jit::Plan>& usual_plans,
                    const std::optional<ir::SymValues>& sizes, int64_t weight_budget) {
  int64_t weights = 0;
  std::unordered_set<Digest> counted;
  for (const jit::Plan& plan : usual_plans) {
    for (const jit::Step& step : plan.steps) {
      for (const size_t i : step.buffers) {
        const jit::Buffer& buffer = plan.buffers[i];
        if (buffer.is_constant() && counted.insert(buffer.contents).second)
          weights += footprint(buffer);
      }
    }
  }
  weights = std::min(weights, weight_budget);
  if (!sizes) return weights;
  Needs needs = port_needs(engine, *sizes);
  for_each_foreseen(schedule, *sizes, [&](size_t index, const ir::SymValues& own) {
    if (schedule.subgraphs[index].is_steered) return;
    const jit::Plan& plan = usual_plans[index];
    needs.scratch =
        std::max(needs.scratch, bind_plan(plan, bind_steps(plan.steps, own), own).arena_bytes);
  });
  return weights + needs.scratch + needs.inputs + needs.outputs;
}

}  // namespace ingot::runtime
