#include "jit/stretch.h"

#include "ir/coordinates.h"
#include "ir/flow.h"
#include "jit/assumptions.h"

namespace ingot::jit {

Plan Stretch::plan_for(const codegen::Target& target, const ir::SymValues& sizes,
                       int threads) const {
  const bool agree = evaluate(sizes_agree, sizes) != 0;
  Plan narrow = plan(target, {agree, false}, threads);
  return narrow.needs_wide_indices(sizes) ? plan(target, {agree, true}, threads)
                                          : std::move(narrow);
}

std::vector<Plan> Stretch::all_plans(const codegen::Target& target, int threads) const {
  std::vector<Plan> plans;
  for (const bool agree : {true, false}) {
    if (!agree && sizes_agree == 1) break;
    plans.push_back(plan(target, {agree, false}, threads));
    if (!std::ranges::all_of(plans.back().element_counts, &ir::Sym::is_constant))
      plans.push_back(plan(target, {agree, true}, threads));
  }
  return plans;
}

Stretches::Stretches(const std::shared_ptr<const ir::Engine>& engine) {
  if (is_straight(engine->graph)) {
    list.push_back({{engine, &engine->graph},
                    {engine->aliases, engine->frames, engine->narrowed},
                    nullptr,
                    sizes_agree(engine->graph)});
    return;
  }
  script = std::make_shared<const Script>(write_script(engine->graph));
  const ir::NodeMap<bool> is_coordinate = find_coordinates(engine->graph);
  for (const Segment& segment : script->segments) {
    Annotations annotations{.narrowed = engine->narrowed};
    for (size_t i = 0; i < segment.exports.size(); ++i) {
      if (is_coordinate[segment.exports[i]])
        annotations.coordinates.push_back(segment.graph.outputs()[i].name);
    }
    list.push_back({{script, &segment.graph}, annotations, &segment, sizes_agree(segment.graph)});
  }
}

std::vector<Plan> Stretches::usual_plans(const codegen::Target& target, int threads) const {
  return transformed(list,
                     [&](const Stretch& stretch) { return stretch.plan(target, {}, threads); });
}

}  // namespace ingot::jit
