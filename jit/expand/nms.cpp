// Non-maximum suppression. Each trip takes the best box that is left, in every class at once.
#include "jit/expand/expansions.h"

#include <cmath>

namespace ingot::jit {
namespace {

/// The extent of boxes along one axis of the image, as [batch, 1, boxes].
struct Span {
  Value low;
  Value high;
};

/// The intersection over the union of each box with the one that is chosen for its class.
Value overlap_with(const std::array<Span, 2>& spans, Value chosen) {
  Value shared = scalar_like(spans[0].low, 1);
  Value own_area = shared;
  Value chosen_area = shared;
  for (const auto& [low, high] : spans) {
    const auto at_chosen = [&](Value x) {
      return gather(x, {iota(*x->graph, chosen->shape, 0), scalar_like(chosen, 0), chosen});
    };
    const Span other{at_chosen(low), at_chosen(high)};
    shared =
        shared * maximum(minimum(high, other.high) - maximum(low, other.low), scalar_like(low, 0));
    own_area = own_area * (high - low);
    chosen_area = chosen_area * (other.high - other.low);
  }
  return shared / (own_area + chosen_area - shared);
}

}  // namespace

Value expand(const Nms& /*op*/, const Values& inputs, const Sym& most) {
  const Value scores = inputs[2];
  const Value most_overlap = inputs[4];
  Graph& graph = *scores->graph;
  const auto span = [&](int64_t axis) {
    return Span{transposed(slice(inputs[0], 2, axis, 1)), transposed(slice(inputs[1], 2, axis, 1))};
  };
  const std::array spans{span(0), span(1)};
  const Value place = iota(graph, scores->shape, 2);
  const Value none = size_value(graph, scores->dim(2));

  const auto take_best = [&](const Sym& /*trip*/, const Values& carried) {
    const Value is_left = carried[0];
    const Value highest =
        reduce(Opcode::Max, where(is_left, scores, scalar_like(scores, -INFINITY)), {2});
    const Value best =
        reduce(Opcode::Min, where(both(is_left, equal(scores, highest)), place, none), {2});
    const Value is_covered = less(most_overlap, overlap_with(spans, minimum(best, none - 1)));
    const Value stays = both(is_left, unary(Opcode::Not, any_of(is_covered, equal(place, best))));
    return Trip{{stays}, {without_axes(best, {2})}, is_any_true(stays)};
  };
  const Value taken = move_axis(repeat(graph, most, {inputs[3]}, take_best)[1], 0, 2);
  return pad(taken, Syms(3), {0, 0, most - taken->dim(2)}, none);
}

}  // namespace ingot::jit
