// Each sequence's keys and values are gathered, and then attended to under a mask.
#include <cmath>

#include "jit/expand/expansions.h"

namespace ingot::jit {

Value expand(const PagedAttention& op, const Values& inputs, const codegen::Target& target) {
  using enum PagedAttention::Operand;
  // A CPU gains nothing from 16 bits.
  const Value q = target.is_gpu() ? inputs[kQueries] : widened(inputs[kQueries]);
  Graph& graph = *q->graph;
  const Sym& tokens = q->dim(1);
  const Sym& heads = inputs[kKeys]->dim(1);
  const Sym group = q->dim(2) / heads;
  const Sym keys = inputs[kPages]->dim(1) * op.page;
  const Value starts = placed_at(inputs[kStarts], 0, 4);
  const Value slots = with_axes_as(
      unsqueeze(inputs[kPages], 2) * size_value(graph, op.page) + iota(graph, {op.page}, 0), 1, 2,
      {keys});
  // What other sequences left in a page may not be finite.
  const Value is_written = less(count_along(graph, keys, 2, 4), starts + size_value(graph, tokens));
  const auto gathered = [&](Value cache) {
    return or_zero(is_written, move_axis(cast(take(cache, 0, slots), q->type), 2, 1));
  };
  Value k = gathered(inputs[kKeys]);
  Value v = gathered(inputs[kValues]);

  // The rows of a head are [tokens, group].
  const Value own = starts + repeat_each(count_along(graph, tokens, 2, 4), 0, group);
  const Value key = iota(graph, {keys}, 0);
  Value is_seen = at_most(key, own);
  if (op.window > 0) is_seen = both(is_seen, less(own, key + size_value(graph, op.window)));
  Value bias = where(is_seen, scalar_like(widened(q), 0), scalar_like(widened(q), -INFINITY));
  if (uniform_value(inputs[kSinks]) != -INFINITY) {
    const Shape rows{q->dim(0), heads, tokens * group};
    const Value sinks =
        broadcast_to(reshape(inputs[kSinks], {heads, 1, group}), {heads, tokens, group});
    bias = concat({broadcast_to(bias, concatenated(rows, {keys})),
                   broadcast_to(cast(reshape(sinks, {heads, tokens * group, 1}), bias->type),
                                concatenated(rows, {1}))},
                  3);
    for (Value* x : {&k, &v}) *x = window_on(*x, 2, 0, keys + 1);
  }
  const Value rows =
      with_axes_as(move_axis(with_axes_as(q, 2, 1, {heads, group}), 2, 1), 2, 2, {tokens * group});
  const Value y = attention(rows, k, v, bias, {op.scale, false, op.cap});
  return cast(move_axis(with_axes_as(y, 2, 1, {tokens, group}), 1, 2), inputs[kQueries]->type);
}

}  // namespace ingot::jit
