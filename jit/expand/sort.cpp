// Stable sorting, by counting in short rows and by a bitonic network in long ones.
#include "jit/expand/expansions.h"

namespace ingot::jit {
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

/// An item's place in the result is the number of those that come before it.
Value sort_by_counting(Graph& graph, const Shape& shape, const Order& precedes) {
  const Shape pairs{shape[0], shape[1], shape[1]};
  const Value before =
      comes_first(precedes, iota(graph, pairs, 0), iota(graph, pairs, 2), iota(graph, pairs, 1));
  return inverse_permutations(reshape(sum(cast(before, DType::Int32), {2}), shape));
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

/// Whether the items, which lie along the last axis, are in order where they first differ.
Value is_earlier_word(Value a, Value b) {
  const int64_t last = a->rank() - 1;
  const auto first = [&](Value flags) {
    const Value none = size_value(*a->graph, a->dim(last));
    return reduce(Opcode::Min, where(flags, iota(*a->graph, flags->shape, last), none), {last});
  };
  return without_axes(less(first(is_smaller(a, b)), first(is_smaller(b, a))), {last});
}

}  // namespace

Value expand(const Sort& op, Value x, const Sym& count) {
  Graph& graph = *x->graph;
  const auto item = [&](Value row, Value place) {
    if (x->rank() == 2) return gather(x, {row, place});
    return gather(x, {unsqueeze(row, row->rank()), unsqueeze(place, place->rank()),
                      iota(graph, {x->dim(2)}, 0)});
  };
  const Order precedes = [&](Value row, Value a, Value b) {
    if (op.descends) std::swap(a, b);
    const Value first = item(row, a);
    return (x->rank() == 2 ? is_smaller : is_earlier_word)(first, item(row, b));
  };
  const auto sort =
      x->dim(1).range().high <= kLongestCounted ? sort_by_counting : sort_by_exchanging;
  return slice(sort(graph, part(x->shape, 0, 2), precedes), 1, 0, count);
}

}  // namespace ingot::jit
