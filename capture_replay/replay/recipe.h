// One build, lifted out of a trace without making any of its calls.
#pragma once

#include "capture_replay/replay/steps.h"

namespace ingot::replay {

struct Recipe {
  /// Those that succeeded, and a last one that may not have.
  std::vector<Step> steps;
  Options options{};
  bool is_known_to_build = false;

  [[nodiscard]] Engine build() const;
};

/// Of the builder that takes this call, up to and with it.
Recipe recipe_for(const Call& last, const Trace& trace);
/// Of the last call that adds to a builder or builds it.
Recipe last_recipe(const Trace& trace);

bool is_part_of_build(const Call& call);

}  // namespace ingot::replay
