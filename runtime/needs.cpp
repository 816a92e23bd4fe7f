#include "runtime/needs.h"

#include <unordered_set>

#include "ir/flow.h"
#include "runtime/inference.h"
#include "runtime/ports.h"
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

std::shared_ptr<Constants> constants_of(Model& model) {
  std::shared_ptr<Constants> constants = model.weights().constants();
  check(constants != nullptr, "the model's weights are not loaded: reload or refit them first");
  return constants;
}

}  // namespace

Needs find_needs(Model& model, const ir::SymValues& sizes) {
  const std::shared_ptr<Constants> constants = constants_of(model);
  Needs needs = port_needs(model.engine(), sizes);
  needs.are_exact = model.script() == nullptr;
  if (needs.are_exact) {
    const LoadedPlan& loaded = model.plan_for(sizes);
    const Specialty specialty = loaded.specialty(sizes);
    const Edition special{
        std::make_shared<jit::Steps>(write_steps(model.runtime().supply(), specialty)), {}};
    include(needs, {loaded.plan(), special, sizes}, *constants->place(loaded));
    if (specialty.rewrites)
      include(needs, {loaded.plan(), loaded.generic(), sizes}, *constants->place(loaded));
  }
  needs.weights = constants->device_bytes();
  return needs;
}

Needs generic_needs(Model& model, const ir::SymValues& sizes) {
  Needs needs;
  if (model.script() != nullptr || evaluate(model.stretches()[0].sizes_agree, sizes) == 0)
    return needs;
  const LoadedPlan& loaded = model.usual_plan(0);
  include(needs, {loaded.plan(), loaded.generic(), sizes}, *constants_of(model)->place(loaded));
  return needs;
}

int64_t least_bytes(const ir::Engine& engine, const std::vector<jit::Plan>& usual_plans,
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
  if (is_straight(engine.graph))
    needs.scratch =
        schedule(usual_plans[0], bind_steps(usual_plans[0].steps, *sizes), *sizes).arena_bytes;
  return weights + needs.scratch + needs.inputs + needs.outputs;
}

}  // namespace ingot::runtime
