// Stable sorting, as a list of places.
#pragma once

#include "aot/call.h"

namespace ingot::aot {

/// For each row of a matrix, the places of its elements in ascending order, or in descending.
/// A NaN is larger than any number, and equal elements keep their order.
Value sorted_places(Value rows, bool descends = false);

}  // namespace ingot::aot
