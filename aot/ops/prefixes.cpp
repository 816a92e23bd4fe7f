#include "aot/ops/prefixes.h"

#include <cmath>

#include "aot/branching.h"
#include "aot/measuring.h"
#include "aot/operators.h"
#include "aot/ops/idioms.h"
#include "support/error.h"

namespace ingot::aot {
namespace {

struct Monoid {
  Value (*total)(Value x, const Ints& axes);
  Value (*combine)(Value a, Value b);
  double identity;
};

constexpr Monoid kSum{sum, [](Value a, Value b) { return a + b; }, 0};
constexpr Monoid kProduct{[](Value x, const Ints& axes) { return reduce(Opcode::Mul, x, axes); },
                          [](Value a, Value b) { return a * b; }, 1};

Value log_of_both(Value a, Value b) {
  const Value larger = maximum(a, b);
  const Value gap = or_zero(less(minimum(a, b), larger), minimum(a, b) - larger);
  return larger + unary(Opcode::Log1p, unary(Opcode::Exp, gap));
}
constexpr Monoid kLogSum{log_of_sum_of_exponentials, log_of_both, -INFINITY};

constexpr int64_t kBlock = 32;
constexpr int64_t kLongestAlone = 128;
/// With this many, the last level of 2³¹ elements has 65,536.
constexpr int kLevels = 3;

/// Each result takes its own pass over the last axis.
Value prefixes_directly(Value x, const Monoid& monoid, bool is_exclusive) {
  const int64_t last = x->rank() - 1;
  const Shape square{x->dim(last), x->dim(last)};
  const Value counts =
      (is_exclusive ? less : at_most)(iota(*x->graph, square, 1), iota(*x->graph, square, 0));
  const Value terms = where(counts, unsqueeze(x, last), scalar_like(x, monoid.identity));
  return reshape(monoid.total(terms, {last + 1}), x->shape);
}

/// Those within each block of the last axis, and on top of them those of the blocks' totals.
Value prefixes(Value x, const Monoid& monoid, bool is_exclusive, int levels = kLevels) {
  const int64_t last = x->rank() - 1;
  const Sym& length = x->dim(last);
  if (levels == 0 || length.range().high <= kLongestAlone)
    return prefixes_directly(x, monoid, is_exclusive);
  const Sym count = ceil_div(length, Sym(kBlock));
  const Value padded = pad(x, Syms(x->rank()), concatenated(Syms(last), {count * kBlock - length}),
                           scalar_like(x, monoid.identity));
  const Value blocks = with_axes_as(padded, last, 1, {count, kBlock});
  const Value totals = without_axes(monoid.total(blocks, {last + 1}), {last + 1});
  const Value before = unsqueeze(prefixes(totals, monoid, true, levels - 1), last + 1);
  const Value all = monoid.combine(before, prefixes_directly(blocks, monoid, is_exclusive));
  return slice(with_axes_as(all, last, 2, {count * kBlock}), last, 0, length);
}

Value prefixes_along(Value x, int64_t axis, const Monoid& monoid, bool is_exclusive = false) {
  const int64_t last = x->rank() - 1;
  const Value y = prefixes(move_axis(widened(x), axis, last), monoid, is_exclusive);
  return cast(move_axis(y, last, axis), x->type);
}

template <const Monoid& Kind>
Value accumulate(Call& call) {
  const Value x = call.input(0);
  const bool is_exclusive = call.flag("exclusive");
  const bool is_reversed = call.flag("reverse");
  return for_each_index(call.graph(), call.axis(1, x->rank()), x->rank(), [&](int64_t axis) {
    if (!is_reversed) return prefixes_along(x, axis, Kind, is_exclusive);
    return reversed(prefixes_along(reversed(x, axis), axis, Kind, is_exclusive), axis);
  });
}

Value accumulate_exponentials(Call& call) {
  const Value x = call.input(0);
  return prefixes_along(x, checked_axis(call.integer("axis", 0), x->rank()), kLogSum);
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

Value running_sums(Value x, int64_t axis) { return prefixes_along(x, axis, kSum); }

Value places_of_true(Value flags) {
  Graph& graph = *flags->graph;
  const bool is_narrow = flags->dim(0).range().high <= INT32_MAX;
  const Value ones = cast(flags, is_narrow ? DType::Int32 : DType::Int64);
  const Sym count = measured_count(sum(ones, {0}));
  // The others all go to one spare place.
  const Value targets = where(flags, prefixes(ones, kSum, true), size_like(ones, count));
  const Value places = scatter(filled(graph, DType::Int64, {count + 1}, 0.0),
                               iota(graph, flags->shape, 0), {targets});
  return slice(places, 0, 0, count);
}

Operators prefix_operators() {
  return {
      {"Compress", compress},       {"CumProd", accumulate<kProduct>},
      {"CumSum", accumulate<kSum>}, {"LogCumSumExp", accumulate_exponentials},
      {"NonZero", find_non_zero},
  };
}

}  // namespace ingot::aot
