// Operators that choose among boxes, and pool within them.

#include <cmath>
#include <numbers>

#include "aot/operators.h"
#include "ir/vocabulary/flow.h"
#include "ir/vocabulary/interpolation.h"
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

Value blank_bins(Value x, const Bins& down, const Bins& across) {
  return filled(*x->graph, x->type, {down.start->dim(0), x->dim(1), down.count, across.count}, 0.0);
}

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
  return pool_by_size(down.step, across.step, blank_bins(x, down, across),
                      [&](Value chosen) { return largest_pixels(call, take(regions, 0, chosen)); });
}

Bins aligned_bins(Call& call, Value boxes, int64_t axis) {
  const int64_t count = call.integer(axis == 2 ? "output_height" : "output_width", 1);
  check(count > 0, "the output's size must be positive");
  const bool is_centered =
      call.opset() >= 16 && call.choice("coordinate_transformation_mode",
                                        {"half_pixel", "output_half_pixel"}) == "half_pixel";
  const auto edge = [&](int64_t i) {
    return region_column(boxes, i) * call.real("spatial_scale", 1) - (is_centered ? 0.5 : 0);
  };
  const Value start = edge(3 - axis);
  Value extent = edge(5 - axis) - start;
  if (!is_centered) extent = maximum(extent, scalar_like(extent, 1));
  return {start, extent / size_like(extent, count), count};
}

/// Those of each bin, along one axis of the image.
struct Samples {
  Value place;      ///< Within the image.
  Value is_inside;  ///< A sample that was further out than a pixel is zero.
  Value count;
  Value is_sample;  ///< The rest is room for those of larger regions.
};

Samples samples_along(Call& call, Value boxes, int64_t axis) {
  const Sym& size = call.input(0)->dim(axis);
  const Bins bins = aligned_bins(call, boxes, axis);
  const int64_t ratio = call.integer("sampling_ratio", 0);
  const Value count = ratio > 0 ? size_like(bins.step, ratio) : unary(Opcode::Ceil, bins.step);
  const Value number = cast(count_to_largest(count, axis + 2), count->type);
  const Value place = bins.start + bins.numbers(axis) * bins.step +
                      (number + 0.5) * bins.step / maximum(count, scalar_like(count, 1));
  const Value is_inside =
      both(at_most(scalar_like(place, -1), place), at_most(place, size_like(place, size)));
  return {kept_within(place, size), is_inside, count, less(number, count)};
}

Value pooled_samples(Call& call, Value boxes, Value images) {
  const Value x = call.input(0);
  const Samples down = samples_along(call, boxes, 2);
  const Samples across = samples_along(call, boxes, 3);
  const Sample op{Sample::Filter::Linear, Sample::Border::Edge};
  const Value is_inside = both(down.is_inside, across.is_inside);
  const Value is_sample = both(down.is_sample, across.is_sample);
  const Values leading{placed_at(images, 0, kRegionRank),
                       count_along(call.graph(), x->dim(1), 1, kRegionRank)};
  const Ints within_bin{4, 5};
  const auto finish = [&](Value y) { return cast(without_axes(y, within_bin), x->type); };
  if (call.choice("mode", {"avg", "max"}) == "avg") {
    const Value samples = sample(widened(x), concatenated(leading, {down.place, across.place}), op);
    const Value total = sum(or_zero(both(is_sample, is_inside), samples), within_bin);
    return finish(total / maximum(down.count * across.count, scalar_like(total, 1)));
  }
  // ONNX takes the largest of the weighted corners, not of their sums.
  const std::array axes{taps_of(op, down.place, x->dim(2)), taps_of(op, across.place, x->dim(3))};
  const Values corners = weighted_elements(widened(x), leading, axes);
  const Value largest =
      or_zero(is_inside, maximum(maximum(corners[0], corners[1]), maximum(corners[2], corners[3])));
  const Value best =
      reduce(Opcode::Max, where(is_sample, largest, scalar_like(largest, -INFINITY)), within_bin);
  return finish(or_zero(less(scalar_like(best, 0), minimum(down.count, across.count)), best));
}

Value align_regions(Call& call) {
  const Value x = call.input(0);
  const Value boxes = widened(call.input(1));
  const Value images = call.input(2);
  check(x->rank() == 4 && boxes->rank() == 2 && images->rank() == 1,
        "it needs images, a list of boxes, and a list of their images");
  call.graph().require(equal(boxes->dim(1), 4), "a box needs 4 coordinates");
  call.graph().require(equal(images->dim(0), boxes->dim(0)), "there are {} boxes, but {} indices",
                       {boxes->dim(0), images->dim(0)});
  if (call.integer("sampling_ratio", 0) > 0) return pooled_samples(call, boxes, images);
  const Bins down = aligned_bins(call, boxes, 2);
  const Bins across = aligned_bins(call, boxes, 3);
  return pool_by_size(down.step, across.step, blank_bins(x, down, across), [&](Value chosen) {
    return pooled_samples(call, take(boxes, 0, chosen), take(images, 0, chosen));
  });
}

}  // namespace

Operators detection_operators() {
  return {{"MaxRoiPool", pool_regions,
           "The host waits a few times for each size of box, by powers of 2"},
          {"NonMaxSuppression", suppress_overlaps, "The host waits once, for the number of boxes"},
          {"RoiAlign", align_regions, "As MaxRoiPool, unless sampling_ratio is set"}};
}

}  // namespace ingot::aot
