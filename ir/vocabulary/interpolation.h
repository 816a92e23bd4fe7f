// Reading between a tensor's elements, which stand at whole coordinates.
#pragma once

#include "ir/vocabulary/ops.h"
#include "support/error.h"

namespace ingot::ir {

/// How much an element counts at this distance: a triangle, and Keys' cubic with the slope `a`.
Value linear_filter(Value distance);
Value cubic_filter(Value distance, double a);

/// One of the elements along an axis that a coordinate reads.
struct Tap {
  Value position;
  Value weight;
  Value is_inside{};  ///< Where it is false the element is zero. May be null.
};

using Taps = std::vector<Tap>;

/// Along an axis of this size.
Taps taps_of(const Sample& op, Value coordinate, const Sym& size);

/// A weighted element of `x` for each choice of one tap from each of the last axes.
/// `leading` has the positions along the others.
Values weighted_elements(Value x, const Values& leading, std::span<const Taps> axes);

}  // namespace ingot::ir
