#include "aot/operators.h"
#include "support/error.h"

namespace ingot::aot {
namespace {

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
  const Value places = sorted_places(rows, call.flag("largest", true), count);
  return transformed(Values{take_along(rows, 1, places), places}, [&](Value y) {
    return move_axis(reshape(y, concatenated(leading, {count})), last, axis);
  });
}

/// Whether rows `a` and `b` of the matrix differ. NaNs do not.
Value rows_differ(Value rows, Value a, Value b) {
  const Value x = take(rows, 0, a);
  const Value y = take(rows, 0, b);
  const Value differs = unary(Opcode::Not, any_of(equal(x, y), both(is_nan(x), is_nan(y))));
  return cast(without_axes(reduce(Opcode::Max, cast(differs, DType::UInt8), {1}), {1}),
              DType::Bool);
}

Values find_unique(Call& call) {
  Graph& graph = call.graph();
  const Value x = call.has("axis") ? call.input(0) : flattened(call.input(0));
  const int64_t axis = checked_axis(call.integer("axis", 0), x->rank());
  const Value moved = move_axis(x, axis, 0);
  const Sym& count = moved->dim(0);
  const Value rows =
      settled(reshape(moved, {count, product(part(moved->shape, 1, moved->rank()))}));
  const Value sorted = sorted_places(unsqueeze(rows, 0));
  const Value order = flattened(sorted);
  const Value place = iota(graph, {count}, 0);
  const Value earlier = take(order, 0, maximum(place - 1, scalar_like(place, 0)));
  const Value is_first = any_of(is_zero(place), rows_differ(rows, earlier, order));
  const Value starts = places_of_true(is_first);

  Value firsts = take(order, 0, starts);
  Value counts =
      slice(pad(starts, {0}, {1}, size_value(graph, count)), 0, 1, starts->dim(0)) - starts;
  Value groups =
      take(scan(cast(is_first, DType::Int64), 0) - 1, 0, flattened(inverse_permutations(sorted)));
  if (!call.flag("sorted", true)) {
    const Value by_first = sorted_places(unsqueeze(firsts, 0));
    firsts = take(firsts, 0, flattened(by_first));
    counts = take(counts, 0, flattened(by_first));
    groups = take(flattened(inverse_permutations(by_first)), 0, groups);
  }
  return {take(x, axis, firsts), firsts, groups, counts};
}

}  // namespace

Operators sorting_operators() { return {{"TopK", largest_few}, {"Unique", find_unique}}; }

}  // namespace ingot::aot
