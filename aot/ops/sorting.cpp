#include "aot/ops/sorting.h"

#include "aot/looping.h"
#include "aot/operators.h"
#include "aot/ops/idioms.h"
#include "aot/ops/prefixes.h"
#include "support/error.h"

namespace ingot::aot {
namespace {

/// Whether the item at one place of a row must come before the item at another.
using Order = std::function<Value(Value row, Value a, Value b)>;

constexpr int64_t kLongestCounted = 2048;

Value is_smaller(Value a, Value b) {
  if (a->type == DType::Bool) return both(unary(Opcode::Not, a), b);
  return any_of(less(a, b), both(is_nan(b), equal(a, a)));
}

Value comes_first(const Order& precedes, Value row, Value a, Value b) {
  return any_of(precedes(row, a, b), both(less(a, b), unary(Opcode::Not, precedes(row, b, a))));
}

/// For a permutation of each row of a matrix, the one that undoes it.
Value inverted(Value places) {
  Graph& graph = *places->graph;
  return scatter(filled(graph, DType::Int64, places->shape, 0.0), iota(graph, places->shape, 1),
                 {iota(graph, places->shape, 0), places});
}

/// An item's place in the result is the number of those that come before it.
Value sort_by_counting(Graph& graph, const Shape& shape, const Order& precedes) {
  const Shape pairs{shape[0], shape[1], shape[1]};
  const Value before =
      comes_first(precedes, iota(graph, pairs, 0), iota(graph, pairs, 2), iota(graph, pairs, 1));
  return inverted(reshape(sum(cast(before, DType::Int32), {2}), shape));
}

/// A bitonic network in which each merge starts by mirroring one half. Then every exchange moves
/// the smaller item down, so the missing items up to a power of two need not exist.
Value sort_by_exchanging(Graph& graph, const Shape& shape, const Order& precedes) {
  const Value row = iota(graph, shape, 0);
  const Value place = iota(graph, shape, 1);
  const auto merge = [&](const Sym& stage, const Values& runs) {
    return Trip{repeat(graph, stage + 1, runs, [&](const Sym& step, const Values& order) {
      const Value distance = power_of_two(graph, stage - step);
      const Value mask = where(is_zero(size_value(graph, step)), distance * 2 - 1, distance);
      const Value partner = elementwise(Opcode::BitXor, {place, mask});
      const Value other =
          gather(order[0], {row, where(less(partner, size_like(place, shape[1])), partner, place)});
      const Value swaps = equal(comes_first(precedes, row, other, order[0]), less(place, partner));
      return Trip{{where(swaps, other, order[0])}};
    })};
  };
  return repeat(graph, doublings_to(graph, shape[1]), {place}, merge)[0];
}

Value sort(Graph& graph, const Shape& shape, const Order& precedes) {
  const bool is_short = shape[1].range().high <= kLongestCounted;
  return (is_short ? sort_by_counting : sort_by_exchanging)(graph, shape, precedes);
}

Values largest_few(Call& call) {
  const Value x = call.input(0);
  const int64_t axis = checked_axis(call.integer("axis", -1), x->rank());
  const Sym count = call.opset() < 10 ? call.attribute<int64_t>("k") : call.size(1);
  call.graph().require(non_negative(count) * non_negative(x->dim(axis) - count),
                       "there are not {} elements among {}", {count, x->dim(axis)});
  call.ignore("sorted");  // They are in any case.
  const int64_t last = x->rank() - 1;
  const Value moved = move_axis(x, axis, last);
  const Shape leading = part(moved->shape, 0, last);
  const Value rows = settled(reshape(moved, {product(leading), x->dim(axis)}));
  const Value places = slice(sorted_places(rows, call.flag("largest", true)), 1, 0, count);
  return transformed(Values{take_along(rows, 1, places), places}, [&](Value y) {
    return move_axis(reshape(y, concatenated(leading, {count})), last, axis);
  });
}

/// Whether row `a` of the matrix is smaller than row `b` in the first column where they differ.
Value is_row_smaller(Value rows, Value a, Value b) {
  const Value x = take(rows, 0, a);
  const Value y = take(rows, 0, b);
  const int64_t last = a->rank();
  const auto first = [&](Value flags) {
    const Value none = size_value(*rows->graph, rows->dim(1));
    return reduce(Opcode::Min, where(flags, iota(*rows->graph, flags->shape, last), none), {last});
  };
  return without_axes(less(first(is_smaller(x, y)), first(is_smaller(y, x))), {last});
}

Values find_unique(Call& call) {
  Graph& graph = call.graph();
  const Value x = call.has("axis") ? call.input(0) : flattened(call.input(0));
  const int64_t axis = checked_axis(call.integer("axis", 0), x->rank());
  const Value moved = move_axis(x, axis, 0);
  const Sym& count = moved->dim(0);
  const Value rows =
      settled(reshape(moved, {count, product(part(moved->shape, 1, moved->rank()))}));
  const Value sorted =
      sort(graph, {1, count}, [&](Value, Value a, Value b) { return is_row_smaller(rows, a, b); });
  const Value order = flattened(sorted);
  const Value place = iota(graph, {count}, 0);
  const Value earlier = take(order, 0, maximum(place - 1, scalar_like(place, 0)));
  const Value is_first = any_of(is_zero(place), is_row_smaller(rows, earlier, order));
  const Value starts = places_of_true(is_first);

  Value firsts = take(order, 0, starts);
  Value counts =
      slice(pad(starts, {0}, {1}, size_value(graph, count)), 0, 1, starts->dim(0)) - starts;
  Value groups =
      take(running_sums(cast(is_first, DType::Int64), 0) - 1, 0, flattened(inverted(sorted)));
  if (!call.flag("sorted", true)) {
    const Value by_first = sorted_places(unsqueeze(firsts, 0));
    firsts = take(firsts, 0, flattened(by_first));
    counts = take(counts, 0, flattened(by_first));
    groups = take(flattened(inverted(by_first)), 0, groups);
  }
  return {take(x, axis, firsts), firsts, groups, counts};
}

}  // namespace

Value sorted_places(Value rows, bool descends) {
  return sort(*rows->graph, rows->shape, [&](Value row, Value a, Value b) {
    if (descends) std::swap(a, b);
    const Value first = gather(rows, {row, a});
    return is_smaller(first, gather(rows, {row, b}));
  });
}

Operators sorting_operators() {
  return {{"TopK", largest_few, "Sorts whole rows: in O(n log² n), from 2,049 elements on"},
          {"Unique", find_unique}};
}

}  // namespace ingot::aot
