// Small matchers that see through the different ways of spelling one thing.
#pragma once

#include "ir/ops.h"

namespace ingot::aot {

/// `x` before any casts between floating-point types.
ir::Value before_casts(ir::Value x);

struct Scaled {
  ir::Value value;
  double factor = 1;
};

/// Matches value * c, c * value and value / c.
std::optional<Scaled> match_scaled(ir::Value x);

}  // namespace ingot::aot
