// Small matchers that see through the different ways of spelling one thing.
#pragma once

#include "ir/vocabulary/ops.h"

namespace ingot::ir {

/// `x` before any casts between floating-point types.
Value before_casts(Value x);

struct Scaled {
  Value value;
  double factor = 1;
};

/// Matches value * c, c * value and value / c.
std::optional<Scaled> match_scaled(Value x);

}  // namespace ingot::ir
