// Running totals, and the elements that a mask keeps.
#include "aot/branching.h"
#include "aot/operators.h"
#include "ir/vocabulary/flow.h"
#include "support/error.h"

namespace ingot::aot {
namespace {

template <Scan::Kind Kind>
Value accumulate(Call& call) {
  const Value x = call.input(0);
  const Scan op{Kind, call.flag("exclusive")};
  const bool is_reversed = call.flag("reverse");
  return for_each_index(call.graph(), call.axis(1, x->rank()), x->rank(), [&](int64_t axis) {
    if (!is_reversed) return scan(x, axis, op);
    return reversed(scan(reversed(x, axis), axis, op), axis);
  });
}

Value accumulate_exponentials(Call& call) {
  const Value x = call.input(0);
  return scan(x, checked_axis(call.integer("axis", 0), x->rank()), {Scan::Kind::LogSumExp});
}

Value find_non_zero(Call& call) {
  const Value x = call.input(0);
  const Value places = places_of_true(cast(flattened(x), DType::Bool));
  if (x->rank() == 0) return filled(call.graph(), DType::Int64, {0, places->dim(0)}, 0.0);
  return concat(
      transformed(coordinates_of(places, x->shape), [](Value row) { return unsqueeze(row, 0); }),
      0);
}

Value compress(Call& call) {
  const Value x = call.has("axis") ? call.input(0) : flattened(call.input(0));
  const Value flags = call.input(1);
  check(flags->type == DType::Bool && flags->rank() == 1, "its condition must be a list of bools");
  return take(x, checked_axis(call.integer("axis", 0), x->rank()), places_of_true(flags));
}

}  // namespace

Operators prefix_operators() {
  return {
      {"Compress", compress},
      {"CumProd", accumulate<Scan::Kind::Product>},
      {"CumSum", accumulate<Scan::Kind::Sum>},
      {"LogCumSumExp", accumulate_exponentials},
      {"NonZero", find_non_zero},
  };
}

}  // namespace ingot::aot
