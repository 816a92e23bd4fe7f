// Operators that read at positions held in a tensor.
#include "aot/ops/indexing.h"

#include "aot/operators.h"

namespace ingot::aot {
namespace {

Value gather_slices(Call& call) {
  const Value x = call.input(0);
  const Value indices = call.input(1);
  const int64_t axis = checked_axis(call.integer("axis", 0), x->rank());
  const std::optional<double> only = uniform_value(indices);
  if (!only || indices->rank() != 0 || is_float(indices->type)) return take(x, axis, indices);

  // One known position is a view.
  const Sym given = call.number(1);
  const Sym& size = x->dim(axis);
  const Sym position = *only < 0 ? given + size : given;
  call.graph().require(non_negative(position) * non_negative(size - 1 - position),
                       "the index {} is outside a dimension of {}", {given, size});
  return without_axes(slice(x, axis, position, 1), {axis});
}

Value gather_elements(Call& call) { return gather(call.input(0), element_positions(call)); }

Value gather_nd(Call& call) {
  const Value x = call.input(0);
  return gather(x, tuple_positions(x, call.input(1), call.integer("batch_dims", 0)));
}

Value one_hot(Call& call) {
  const Value indices = cast(call.input(0), DType::Int64);
  const int64_t rank = indices->rank() + 1;
  const int64_t axis = checked_axis(call.integer("axis", -1), rank);
  const Sym depth = call.sizes_in(reshape(call.input(1), {}))[0];
  Value hot = unsqueeze(indices, axis);
  if (call.opset() >= 11) hot = where(is_negative(hot), hot + size_like(hot, depth), hot);
  const auto value = [&](int64_t i) { return slice(reshape(call.input(2), {2}), 0, i, 1); };
  return where(equal(hot, count_along(call.graph(), depth, axis, rank)), value(1), value(0));
}

Value reverse_sequences(Call& call) {
  const Value x = call.input(0);
  const int64_t time = checked_axis(call.integer("time_axis", 0), x->rank());
  const int64_t batch = checked_axis(call.integer("batch_axis", 1), x->rank());
  check(time != batch && call.input(1)->rank() == 1, "it needs two axes, and a list of lengths");
  const Value length = broadcast_to(placed_at(call.input(1), batch, x->rank()), x->shape);
  const Value step = iota(call.graph(), x->shape, time);
  return take_along(x, time, where(less(step, length), length - 1 - step, step));
}

}  // namespace

Values element_positions(Call& call) {
  const Value x = call.input(0);
  const Value indices = call.input(1);
  check(indices->rank() == x->rank(), "the data and the indices differ in rank");
  const int64_t axis = checked_axis(call.integer("axis", 0), x->rank());
  return transformed(count_up(0, x->rank()), [&](int64_t i) {
    return i == axis ? indices : iota(call.graph(), indices->shape, i);
  });
}

Values tuple_positions(Value x, Value indices, int64_t batch_rank) {
  check(batch_rank >= 0 && indices->rank() > batch_rank && indices->dim(-1).is_constant(),
        "the last dimension of the indices must be fixed, and follow the batch dimensions");
  const int64_t addressed = batch_rank + indices->dim(-1).constant();
  check(addressed <= x->rank(), "the indices have more coordinates than the data has dimensions");
  const Shape rows = part(indices->shape, 0, indices->rank() - 1);
  const Shape shape = concatenated(rows, part(x->shape, addressed, x->rank()));
  return transformed(count_up(0, x->rank()), [&](int64_t i) {
    if (i < batch_rank) return iota(*x->graph, shape, i);
    if (i >= addressed) return iota(*x->graph, shape, std::ssize(rows) + i - addressed);
    const Value coordinate = slice(indices, std::ssize(rows), i - batch_rank, 1);
    return reshape(coordinate, concatenated(rows, Shape(x->rank() - addressed, 1)));
  });
}

Operators indexing_operators() {
  return {
      {"Gather", gather_slices}, {"GatherElements", gather_elements},    {"GatherND", gather_nd},
      {"OneHot", one_hot},       {"ReverseSequence", reverse_sequences},
  };
}

}  // namespace ingot::aot
