// Ingot's own operator, for a cache of keys and values that many sequences share.
#include <cmath>

#include "aot/operators.h"

namespace ingot::aot {
namespace {

/// `places`, once a run has checked that they lie in [0, end).
Value checked_below(Value places, const Sym& end) {
  const Value wide = cast(places, DType::Int64);
  return take(iota(*places->graph, {end}, 0), 0,
              where(is_negative(wide), size_like(wide, end), wide));
}

Value attend_by_pages(Call& call) {
  const Value q = call.input(0);
  const Value keys = call.input(1);
  check(
      q->rank() == 4 && keys->rank() == 3 && call.input(3)->rank() == 2 && q->dim(3).is_constant(),
      "it needs queries [batch, tokens, heads, size], caches [slots, heads, size] and pages "
      "[batch, count]");
  const PagedAttention op{call.attribute<int64_t>("page_size"),
                          call.real("scale", 1 / std::sqrt(q->dim(3).constant())),
                          std::max(call.real("softcap", 0), 0.0), call.integer("window_size", 0)};
  check(op.page > 0, "page_size must be positive");
  const Value pages = with_shape(call.input(3), {q->dim(0), call.input(3)->dim(1)});
  const Sym room = pages->dim(1) * op.page - q->dim(1);
  call.graph().require(non_negative(room), "{} pages do not hold {} tokens",
                       {pages->dim(1), q->dim(1)});
  const Value sinks = call.has_input(5)
                          ? cast(with_shape(call.input(5), {q->dim(2)}), DType::Float32)
                          : filled(call.graph(), DType::Float32, {q->dim(2)}, -INFINITY);
  return call.graph().add(
      {op,
       q->type,
       q->shape,
       {q, keys, with_shape(call.input(2), keys->shape),
        checked_below(pages, keys->dim(0) / op.page),
        checked_below(with_shape(call.input(4), {q->dim(0)}), max(room, 0) + 1), sinks}});
}

}  // namespace

Operators paging_operators() {
  return {
      {"ingot.PagedAttention", attend_by_pages, "Ingot's own, for the engines of language models"}};
}

}  // namespace ingot::aot
