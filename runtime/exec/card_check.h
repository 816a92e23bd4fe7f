// Some instructions have run on no real card of their kind before a user's. So that card tries each
// on a small case first, and does without any that it gets wrong.
#pragma once

#include "ir/engine/engine.h"
#include "jit/fuse/plan.h"
#include "runtime/kernels/runtime.h"

namespace ingot::runtime {

/// Those that the engine's kernels might use, on a card that has them.
codegen::Features features_for(const ir::Engine& engine);

struct CardCheck {
  std::string name;
  codegen::Feature feature;
  std::string fault;  ///< Empty if it passed.
};

/// Of the untried ones among these. What the cache knows is not tried again.
std::vector<CardCheck> run_checks(Runtime& runtime, codegen::Features features);

/// The runtime then forgoes those that fail.
void check_card(Runtime& runtime, codegen::Features features);

/// All that the checks compile. They are the same for every card of an architecture.
std::vector<jit::Plan> plans_of_checks(const codegen::Target& target, codegen::Features features);

}  // namespace ingot::runtime
