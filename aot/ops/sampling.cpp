// Operators that read an image at coordinates held in a tensor. Coordinates are never narrower
// than float32, since float16 cannot tell the pixels of a wide frame apart.
#include "aot/operators.h"
#include "aot/ops/windows.h"

namespace ingot::aot {
namespace {

/// Each dimension multiplies the number of elements that a coordinate reads.
void check_image(Value x) {
  check(x->rank() > 2, "the image needs at least 3 dimensions");
  if (x->rank() > 6) fail(Fault::Unsupported, "images of over 4 dimensions cannot be sampled");
}

Sample read_sampling(Call& call) {
  using enum Sample::Filter;
  using enum Sample::Border;
  const std::string mode = call.opset() < 20 || call.layer().domain == "com.microsoft"
                               ? call.choice("mode", {"bilinear", "nearest", "bicubic"})
                               : call.choice("mode", {"linear", "nearest", "cubic"});
  const std::string outside = call.choice("padding_mode", {"zeros", "border", "reflection"});
  const Sample::Border mirror = call.flag("align_corners") ? MirrorOnEdge : MirrorPastEdge;
  return {mode == "nearest"          ? Nearest
          : mode.ends_with("linear") ? Linear
                                     : Cubic,
          outside == "zeros"    ? Zeros
          : outside == "border" ? Edge
                                : mirror};
}

/// `place` goes from -1 to 1 across the image.
Value grid_position(Call& call, Value place, const Sym& size) {
  return call.flag("align_corners") ? (place + 1) * 0.5 * size_like(place, size - 1)
                                    : ((place + 1) * size_like(place, size) - 1) * 0.5;
}

Value sample_grid(Call& call) {
  const Value x = call.input(0);
  const Value grid = widened(call.input(1));
  const int64_t rank = x->rank();
  check_image(x);
  check(grid->rank() == rank && is_float(grid->type), "the grid needs reals, in the image's rank");
  call.graph().require(equal(grid->dim(-1), rank - 2), "a point has {} coordinates, not {}",
                       {grid->dim(-1), rank - 2});
  call.graph().require(equal(grid->dim(0), x->dim(0)), "there are {} grids for {} images",
                       {grid->dim(0), x->dim(0)});
  const auto axes = transformed(count_up(2, rank), [&](int64_t axis) {
    const Value place = slice(grid, rank - 1, rank - 1 - axis, 1);  // A point lists x first.
    return grid_position(call, move_axis(place, rank - 1, 1), x->dim(axis));
  });
  const Shape shape = concatenated({grid->dim(0), x->dim(1)}, part(grid->shape, 1, rank - 1));
  const Values leading{iota(call.graph(), shape, 0), iota(call.graph(), shape, 1)};
  return cast(sample(as_real(x), concatenated(leading, axes), read_sampling(call)), x->type);
}

Value affine_grid(Call& call) {
  const Value theta = widened(call.input(0));
  const Shape image = call.sizes(1);
  const int64_t rank = std::ssize(image);
  check(rank > 2 && theta->rank() == 3, "it needs a batch of matrices, and the shape of images");
  call.graph().require(equal(theta->dim(1), rank - 2) * equal(theta->dim(2), rank - 1),
                       "a matrix of {} by {} cannot move such images", part(theta->shape, 1, 3));
  const Shape column_shape =
      concatenated(concatenated({theta->dim(0)}, Shape(rank - 2, 1)), {rank - 2});
  const auto column = [&](int64_t i) { return reshape(slice(theta, 2, i, 1), column_shape); };
  Value grid = column(rank - 2);
  for (int64_t axis = 2; axis < rank; ++axis) {
    const Sym& size = image[axis];
    const Value twice = cast(count_along(call.graph(), size, axis - 1, rank), theta->type) * 2;
    const Value place = call.flag("align_corners") ? twice / size_like(theta, max(size - 1, 1))
                                                   : (twice + 1) / size_like(theta, size);
    grid = grid + column(rank - 1 - axis) * (place - 1);
  }
  return cast(grid, call.input(0)->type);
}

/// An input of [N, channels, places...], in the form that is wanted.
Value read_for_each_place(Call& call, size_t index, const Shape& places, const Shape& wanted) {
  const Value x = call.input(index);
  check(x->shape.size() == places.size() + 2, "input {} needs the rank of the image", index);
  for (int64_t i = 0; i < std::ssize(places); ++i) {
    call.graph().require(equal(x->dim(2 + i), places[i]), "input {} covers {} of {} places",
                         {static_cast<int64_t>(index), x->dim(2 + i), places[i]});
  }
  return reshape(widened(x), wanted);
}

/// Gives [N, sets, C / sets, taps..., places...], where each set of channels has its own offsets.
Value deformed_windows(Call& call, const PaddedWindow& window) {
  const Value x = call.input(0);
  const int64_t count = x->rank() - 2;
  const int64_t sets = call.integer("offset_group", 1);
  check(sets > 0, "offset_group must be positive");
  const Shape places = window.places(call.graph(), x->shape);
  const Shape windows = concatenated(window.size, places);
  const Shape shared = concatenated({x->dim(0), sets, 1}, windows);
  const int64_t rank = std::ssize(shared);
  const Value offsets = read_for_each_place(
      call, 2, places, concatenated(concatenated(part(shared, 0, 3 + count), {count}), places));

  const auto axes = transformed(count_up(0, count), [&](int64_t i) {
    const Value tap = iota(call.graph(), shared, 3 + i);
    const Value place = iota(call.graph(), shared, 3 + count + i);
    const Value usual = place * size_like(place, window.strides[i]) +
                        tap * size_like(tap, window.dilations[i]) -
                        size_like(tap, window.before[2 + i]);
    const Value offset = reshape(slice(offsets, 3 + count, i, 1), shared);
    return cast(usual, offset->type) + offset;
  });
  const Value image = with_axes_as(widened(x), 1, 1, {sets, x->dim(1) / sets});
  const Values leading = transformed(count_up(0, 3), [&](int64_t axis) {
    return count_along(call.graph(), image->dim(axis), axis, rank);
  });
  const Value y = sample(image, concatenated(leading, axes), {});
  return cast(call.optional_input(4) ? y * read_for_each_place(call, 4, places, shared) : y,
              x->type);
}

Value convolve_deformed(Call& call) {
  const Value x = call.input(0);
  const Value weights = call.input(1);
  check_image(x);
  const PaddedWindow window = read_filter_window(call, weights);
  const Shape places = window.places(call.graph(), x->shape);
  const int64_t groups = call.integer("group", 1);
  check(groups > 0, "the number of groups must be positive");
  const Sym depth = product(part(weights->shape, 1, weights->rank()));
  const Value products =
      matmul(reshape(weights, {groups, weights->dim(0) / groups, depth}),
             reshape(deformed_windows(call, window), {x->dim(0), groups, depth, product(places)}));
  const Value y = reshape(products, concatenated({x->dim(0), weights->dim(0)}, places));
  return call.optional_input(3) ? y + per_channel(call.input(3), y) : y;
}

}  // namespace

Operators sampling_operators() {
  constexpr std::string_view kNote = "Images of at most 4 dimensions";
  return {
      {"AffineGrid", affine_grid},
      {"DeformConv", convolve_deformed, kNote},
      {"GridSample", sample_grid, kNote},
      {"com.microsoft.GridSample", sample_grid},
  };
}

}  // namespace ingot::aot
