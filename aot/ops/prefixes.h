// Running totals, and the places that they give to the elements that a mask keeps.
#pragma once

#include "aot/call.h"

namespace ingot::aot {

/// Each element plus those before it along `axis`.
Value running_sums(Value x, int64_t axis);

/// The places of the true elements of a list, in order. How many there are is a late size.
Value places_of_true(Value flags);

}  // namespace ingot::aot
