// Operators that choose among boxes, and pool within them.

#include <cmath>

#include "aot/looping.h"
#include "aot/measuring.h"
#include "aot/operators.h"
#include "aot/ops/idioms.h"
#include "aot/ops/prefixes.h"
#include "support/error.h"

namespace ingot::aot {
namespace {

/// The extent of boxes along one axis of the image.
struct Span {
  Value low;
  Value high;
};

/// Each is [batch, 1, boxes].
Span read_spans(Call& call, int64_t axis) {
  const auto column = [&](int64_t i) { return transposed(slice(widened(call.input(0)), 2, i, 1)); };
  const Value a = column(axis);
  const Value b = column(axis + 2);
  if (call.flag("center_point_box")) return {a - b * 0.5, a + b * 0.5};
  return {minimum(a, b), maximum(a, b)};
}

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

/// Each trip takes the best box that is left, in every class at once.
Value suppress_overlaps(Call& call) {
  Graph& graph = call.graph();
  const Value boxes = call.input(0);
  const Value scores = settled(widened(call.input(1)));
  check(boxes->rank() == 3 && scores->rank() == 3 && is_float(scores->type) &&
            boxes->type == call.input(1)->type,
        "it needs boxes of [batch, count, 4] and scores of [batch, classes, count], as reals");
  const Sym& count = scores->dim(2);
  graph.require(
      equal(boxes->dim(0), scores->dim(0)) * equal(boxes->dim(1), count) * equal(boxes->dim(2), 4),
      "boxes of [{}, {}, {}] do not fit the scores", boxes->shape);
  const auto read_real = [&](size_t i) { return cast(reshape(call.input(i), {}), scores->type); };
  const Sym most = call.optional_input(2) ? measured_count(call.input(2)) : 0;
  const Value most_overlap = call.optional_input(3) ? read_real(3) : scalar_like(scores, 0);
  const Value is_eligible =
      call.optional_input(4) ? less(read_real(4), scores) : equal(scores, scores);
  const std::array spans{read_spans(call, 0), read_spans(call, 1)};
  const Value place = iota(graph, scores->shape, 2);
  const Value none = size_value(graph, count);

  const auto take_best = [&](const Sym& /*trip*/, const Values& carried) {
    const Value is_left = carried[0];
    const Value highest =
        reduce(Opcode::Max, where(is_left, scores, scalar_like(scores, -INFINITY)), {2});
    const Value best =
        reduce(Opcode::Min, where(both(is_left, equal(scores, highest)), place, none), {2});
    const Value is_covered = less(most_overlap, overlap_with(spans, minimum(best, none - 1)));
    const Value stays = both(is_left, unary(Opcode::Not, any_of(is_covered, equal(place, best))));
    const Value any_stays = reduce(Opcode::Max, cast(stays, DType::UInt8), {0, 1, 2});
    return Trip{{stays}, {without_axes(best, {2})}, min(measured_count(any_stays), 1)};
  };
  const Value taken = move_axis(repeat(graph, min(most, count), {is_eligible}, take_best)[1], 0, 2);
  const Value found = places_of_true(flattened(less(taken, none)));
  Values columns = coordinates_of(found, taken->shape);
  columns[2] = take(flattened(taken), 0, found);
  return concat(transformed(columns, [](Value x) { return unsqueeze(x, 1); }), 1);
}

Value pool_regions(Call& call) {
  constexpr int64_t kRank = 6;  // [regions, C, bins down, across, pixels down, across]
  Graph& graph = call.graph();
  const Value x = call.input(0);
  const Value regions = widened(call.input(1));
  const auto bins = call.attribute<Ints>("pooled_shape");
  check(x->rank() == 4 && regions->rank() == 2 && bins.size() == 2 && std::ranges::min(bins) > 0,
        "it needs images, a list of regions, and two positive sizes in pooled_shape");
  graph.require(equal(regions->dim(1), 5), "a region needs an image and 4 coordinates");
  const auto column = [&](int64_t i) { return placed_at(slice(regions, 1, i, 1), 0, kRank); };
  const auto edge = [&](int64_t i) {
    const Value scaled = column(i) * call.real("spatial_scale", 1);
    return cast(cast(scaled + where(is_negative(scaled), scalar_like(scaled, -0.5),
                                    scalar_like(scaled, 0.5)),
                     DType::Int64),
                scaled->type);
  };
  Values positions{cast(column(0), DType::Int64), count_along(graph, x->dim(1), 1, kRank)};
  Value is_inside = filled(graph, DType::Bool, {}, 1.0);
  for (const int64_t axis : {2, 3}) {
    const Value start = edge(4 - axis);
    const Value step = maximum(edge(6 - axis) - start + 1, scalar_like(start, 1)) /
                       size_like(start, bins[axis - 2]);
    const Value bin = cast(count_along(graph, bins[axis - 2], axis, kRank), start->type);
    const auto bound = [&](Opcode rounding, Value offset) {
      return kept_within(cast(unary(rounding, offset * step) + start, DType::Int64),
                         x->dim(axis) + 1);
    };
    const Value first = bound(Opcode::Floor, bin);
    const Value end = bound(Opcode::Ceil, bin + 1);
    const Sym widest = measured_count(reduce(Opcode::Max, flattened(end - first), {0}));
    const Value pixel = first + count_along(graph, max(widest, 1), axis + 2, kRank);
    is_inside = both(is_inside, less(pixel, end));
    positions.push_back(kept_within(pixel, x->dim(axis)));
  }
  const Value largest = reduce(
      Opcode::Max, where(is_inside, gather(x, positions), scalar_like(x, -INFINITY)), {4, 5});
  return without_axes(or_zero(slice(slice(is_inside, 4, 0, 1), 5, 0, 1), largest), {4, 5});
}

}  // namespace

Operators detection_operators() {
  return {{"MaxRoiPool", pool_regions},
          {"NonMaxSuppression", suppress_overlaps,
           "The host waits once for each box of the fullest class"}};
}

}  // namespace ingot::aot
