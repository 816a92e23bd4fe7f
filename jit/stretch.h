// An engine as the straight graphs that are planned: its own, or the segments of its script.
#pragma once

#include "jit/plan.h"
#include "jit/script.h"

namespace ingot::jit {

/// A copy keeps all that it needs alive.
struct Stretch {
  std::shared_ptr<const ir::Graph> graph;
  Annotations annotations;
  const Segment* segment;  ///< Null for a whole engine.
  ir::Sym sizes_agree;

  [[nodiscard]] Plan plan(const codegen::Target& target, Regime regime, int threads) const {
    return make_plan(*graph, annotations, target, regime, threads);
  }
  /// The plan that these sizes need.
  [[nodiscard]] Plan plan_for(const codegen::Target& target, const ir::SymValues& sizes,
                              int threads) const;
  /// One for each regime that any sizes can lead to.
  [[nodiscard]] std::vector<Plan> all_plans(const codegen::Target& target, int threads) const;
};

struct Stretches {
  explicit Stretches(const std::shared_ptr<const ir::Engine>& engine);

  /// For the sizes that engines mostly meet.
  [[nodiscard]] std::vector<Plan> usual_plans(const codegen::Target& target, int threads) const;

  std::shared_ptr<const Script> script;  ///< Null if the engine is straight.
  std::vector<Stretch> list;
};

}  // namespace ingot::jit
