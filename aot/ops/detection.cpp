// Operators that choose among boxes, and pool within them.

#include <cmath>
#include <numbers>

#include "aot/operators.h"
#include "ir/vocabulary/flow.h"
#include "ir/vocabulary/idioms.h"
#include "support/error.h"

namespace ingot::aot {
namespace {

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
  const Value a = slice(widened(boxes), 2, 0, 2);
  const Value b = slice(widened(boxes), 2, 2, 2);
  const Values corners = call.flag("center_point_box") ? Values{a - b * 0.5, a + b * 0.5}
                                                       : Values{minimum(a, b), maximum(a, b)};
  const Value taken = graph.add({Nms{},
                                 DType::Int64,
                                 {scores->dim(0), scores->dim(1), min(most, count)},
                                 concatenated(corners, {scores, is_eligible, most_overlap})});
  const Value found = places_of_true(flattened(less(taken, size_value(graph, count))));
  Values columns = coordinates_of(found, taken->shape);
  columns[2] = take(flattened(taken), 0, found);
  return concat(transformed(columns, [](Value x) { return unsqueeze(x, 1); }), 1);
}

// Regions are pooled in tensors of [regions, C, bins down, across, samples down, across].
constexpr int64_t kRegionRank = 6;

Value region_column(Value regions, int64_t i) {
  return placed_at(slice(regions, 1, i, 1), 0, kRegionRank);
}

/// 0, 1, ... along `axis`, with room for the largest of these counts.
Value count_to_largest(Value counts, int64_t axis) {
  const Sym largest = measured_count(reduce(Opcode::Max, flattened(counts), {0}));
  return count_along(*counts->graph, max(largest, 1), axis, kRegionRank);
}

/// Regions that are pooled together each take as many samples as the tallest and the widest need.
/// So each trip pools only those whose bins are about as tall and as wide as one another's.
/// `pool` takes their places in the list, and `blank` has the result's type and shape.
Value pool_by_size(Value bin_heights, Value bin_widths, Value blank,
                   const std::function<Value(Value chosen)>& pool) {
  constexpr double kSmall = 4;  // Up to this, a trip costs more than the samples that it saves.
  constexpr double kOctaves = 64;
  const auto octave_of = [](Value sizes) {
    // Less a half, so that no power of 2 depends on how the logarithm is rounded.
    const Value size =
        clamp(unary(Opcode::Ceil, flattened(sizes)), kSmall, std::exp2(kOctaves)) - 0.5;
    return cast(unary(Opcode::Ceil, unary(Opcode::Log, size) * std::numbers::log2e), DType::Int64);
  };
  const Value classes = settled(octave_of(bin_heights) * kOctaves + octave_of(bin_widths));

  Graph& graph = *blank->graph;
  const auto pool_a_class = [&](const Sym& /*trip*/, const Values& carried) {
    const Value is_left = carried[0];
    const Value none = filled(graph, DType::Int64, {}, highest_of(DType::Int64));
    const Value next = reduce(Opcode::Min, where(is_left, classes, none), {0});
    const Value is_chosen = equal(classes, next);
    const Value chosen = places_of_true(is_chosen);
    const Value pooled = pool(chosen);
    const Values positions = transformed(count_up(0, pooled->rank()), [&](int64_t axis) {
      return axis == 0 ? placed_at(chosen, 0, pooled->rank()) : iota(graph, pooled->shape, axis);
    });
    const Value stays = both(is_left, unary(Opcode::Not, is_chosen));
    return Trip{{stays, scatter(carried[1], pooled, positions)}, {}, is_any_true(stays)};
  };
  const Value all = filled(graph, DType::Bool, classes->shape, 1.0);
  return repeat(graph, blank->dim(0), {all, blank}, pool_a_class)[1];
}

/// How regions are divided along one axis of the image.
struct Bins {
  Value start;
  Value step;
  int64_t count;

  [[nodiscard]] Value numbers(int64_t axis) const {
    return cast(count_along(*start->graph, count, axis, kRegionRank), start->type);
  }
};

Bins whole_pixel_bins(Call& call, Value regions, int64_t axis) {
  const auto edge = [&](int64_t i) {
    const Value scaled = region_column(regions, i) * call.real("spatial_scale", 1);
    const Value half =
        where(is_negative(scaled), scalar_like(scaled, -0.5), scalar_like(scaled, 0.5));
    return cast(cast(scaled + half, DType::Int64), scaled->type);
  };
  const int64_t count = call.attribute<Ints>("pooled_shape")[axis - 2];
  const Value start = edge(4 - axis);
  const Value extent = maximum(edge(6 - axis) - start + 1, scalar_like(start, 1));
  return {start, extent / size_like(start, count), count};
}

Value largest_pixels(Call& call, Value regions) {
  const Value x = call.input(0);
  Values positions{cast(region_column(regions, 0), DType::Int64),
                   count_along(call.graph(), x->dim(1), 1, kRegionRank)};
  Value is_inside = filled(call.graph(), DType::Bool, {}, 1.0);
  for (const int64_t axis : {2, 3}) {
    const Bins bins = whole_pixel_bins(call, regions, axis);
    const auto bound = [&](Opcode rounding, Value bin) {
      return kept_within(cast(unary(rounding, bin * bins.step) + bins.start, DType::Int64),
                         x->dim(axis) + 1);
    };
    const Value first = bound(Opcode::Floor, bins.numbers(axis));
    const Value end = bound(Opcode::Ceil, bins.numbers(axis) + 1);
    const Value pixel = first + count_to_largest(end - first, axis + 2);
    is_inside = both(is_inside, less(pixel, end));
    positions.push_back(kept_within(pixel, x->dim(axis)));
  }
  const Value largest = reduce(
      Opcode::Max, where(is_inside, gather(x, positions), scalar_like(x, -INFINITY)), {4, 5});
  return without_axes(or_zero(slice(slice(is_inside, 4, 0, 1), 5, 0, 1), largest), {4, 5});
}

Value pool_regions(Call& call) {
  const Value x = call.input(0);
  const Value regions = widened(call.input(1));
  const auto counts = call.attribute<Ints>("pooled_shape");
  check(
      x->rank() == 4 && regions->rank() == 2 && counts.size() == 2 && std::ranges::min(counts) > 0,
      "it needs images, a list of regions, and two positive sizes in pooled_shape");
  call.graph().require(equal(regions->dim(1), 5), "a region needs an image and 4 coordinates");
  const Bins down = whole_pixel_bins(call, regions, 2);
  const Bins across = whole_pixel_bins(call, regions, 3);
  const Value blank =
      filled(call.graph(), x->type, {regions->dim(0), x->dim(1), down.count, across.count}, 0.0);
  return pool_by_size(down.step, across.step, blank,
                      [&](Value chosen) { return largest_pixels(call, take(regions, 0, chosen)); });
}

/// For each box, (top, left, a bin's height, its width).
Value grids_of(Call& call, Value boxes, const Ints& bins) {
  const bool is_centered =
      call.opset() >= 16 && call.choice("coordinate_transformation_mode",
                                        {"half_pixel", "output_half_pixel"}) == "half_pixel";
  const auto corner = [&](int64_t y) {
    return slice(boxes, 1, y, 2, -1) * call.real("spatial_scale", 1) - (is_centered ? 0.5 : 0);
  };
  Value extents = corner(3) - corner(1);
  if (!is_centered) extents = maximum(extents, scalar_like(extents, 1));
  const Value counts = literal(call.graph(), DType::Int64, {2}, {Sym(bins[0]), Sym(bins[1])});
  return concat({corner(1), extents / cast(counts, extents->type)}, 1);
}

Value align_regions(Call& call) {
  Graph& graph = call.graph();
  const Value x = widened(call.input(0));
  const Value boxes = cast(call.input(1), x->type);
  const Value images = call.input(2);
  check(x->rank() == 4 && boxes->rank() == 2 && images->rank() == 1,
        "it needs images, a list of boxes, and a list of their images");
  const Sym& count = boxes->dim(0);
  graph.require(equal(boxes->dim(1), 4), "a box needs 4 coordinates");
  graph.require(equal(images->dim(0), count), "there are {} boxes, but {} indices",
                {count, images->dim(0)});
  graph.require(either(equal(count, 0), min(x->dim(2) * x->dim(3), 1)), "the images are empty");
  const Ints bins{call.integer("output_height", 1), call.integer("output_width", 1)};
  check(std::ranges::min(bins) > 0, "the output's size must be positive");
  const RoiAlign op{std::max<int64_t>(call.integer("sampling_ratio", 0), 0),
                    call.choice("mode", {"avg", "max"}) == "max"};
  check(op.samples <= RoiAlign::kMostSamples, "sampling_ratio must be at most {}",
        RoiAlign::kMostSamples);
  // A gather finds any index that is out of range.
  const Value checked = take(iota(graph, {x->dim(0)}, 0), 0, reshape(images, {count}));
  return cast(graph.add({op,
                         x->type,
                         {count, x->dim(1), bins[0], bins[1]},
                         {x, checked, grids_of(call, boxes, bins)}}),
              call.input(0)->type);
}

}  // namespace

Operators detection_operators() {
  return {{"MaxRoiPool", pool_regions,
           "The host waits a few times for each size of box, by powers of 2"},
          {"NonMaxSuppression", suppress_overlaps},
          {"RoiAlign", align_regions}};
}

}  // namespace ingot::aot
