#include "aot/passes/fit.h"

#include "ir/vocabulary/idioms.h"
#include "ir/vocabulary/interpolation.h"

namespace ingot::aot {
namespace {

using namespace ir;  // NOLINT(google-build-using-namespace)

/// Along one axis, the frame is resized to `scaled` pixels, and the model sees `size` of them from
/// `first` on. With padding, `first` is negative.
struct Placement {
  int64_t axis;
  Sym size;
  Sym scaled;
  Sym first{};
};

/// The lengths and the roundings are those of torchvision's Resize and CenterCrop, by which
/// classifiers are measured. A half goes to the even neighbour.
Placement cropped(int64_t axis, const Sym& size, const Sym& least, const Sym& in_proportion) {
  const Sym scaled = max(least, in_proportion);
  const Sym excess = scaled - size;
  return {axis, size, scaled, (excess + excess / 2 % 2) / 2};
}

Placement padded(int64_t axis, const Sym& size, const Sym& twice_in_proportion) {
  const Sym scaled = max(min((twice_in_proportion + 1) / 2, size), 1);
  return {axis, size, scaled, -((size - scaled) / 2)};
}

/// Columns come first, as they do in Pillow for all but some tall pictures.
std::array<Placement, 2> place(Value x, int64_t row_axis, const Shape& size, const Fit& fit) {
  const int64_t column_axis = row_axis + 1;
  if (fit.mode == Fit::Mode::Stretch)
    return {{{column_axis, size[1], size[1]}, {row_axis, size[0], size[0]}}};
  const Sym& height = x->dim(row_axis);
  const Sym& width = x->dim(column_axis);
  if (fit.mode == Fit::Mode::Pad) {
    return {padded(column_axis, size[1], size[0] * width * 2 / height),
            padded(row_axis, size[0], size[1] * height * 2 / width)};
  }
  const Ints least = transformed(size, [&](const Sym& side) {
    return static_cast<int64_t>(static_cast<double>(side.constant()) / fit.kept);
  });
  return {cropped(column_axis, size[1], least[1], width * least[0] / height),
          cropped(row_axis, size[0], least[0], height * least[1] / width)};
}

/// Against aliasing, the filter widens as the frame shrinks. Taps outside the frame are left out.
Value resampled(Value x, const Placement& to, Fit::Filter filter) {
  constexpr double kCubicSlope = -0.5;
  Graph& graph = *x->graph;
  const bool is_cubic = filter == Fit::Filter::Bicubic;
  const Sym& length = x->dim(to.axis);
  const Sym reach = max(ceil_div(length * (is_cubic ? 2 : 1), to.scaled), is_cubic ? 2 : 1);

  // In halves of 1 / scaled of a pixel, places are whole numbers, and so exact at any size.
  const Value places = count_along(graph, to.size, 0, 2);
  const auto number = [&](const Sym& size) { return size_like(places, size); };
  const Value centers = (places * 2 + number(to.first * 2 + 1)) * number(length);
  const Value taps = (centers + number(to.scaled)) / number(to.scaled * 2) - number(reach) +
                     iota(graph, {reach * 2}, 0);
  const Value offsets = cast((taps * 2 + 1) * number(to.scaled) - centers, DType::Float32);
  const Value distances = offsets / size_like(offsets, max(length, to.scaled) * 2);

  const Value shape = is_cubic ? cubic_filter(distances, kCubicSlope) : linear_filter(distances);
  const Value weights = or_zero(is_within(taps, length), shape);
  const Value near = take(x, to.axis, kept_within(taps, length));
  const Value shares = settled(weights / sum(weights, {1}));
  const Value total = sum(near * placed_at(shares, to.axis, near->rank()), {to.axis + 1});
  return without_axes(total, {to.axis + 1});
}

Value with_padding(Value x, const Placement& to, double level) {
  const Value places = count_along(*x->graph, to.size, to.axis, x->rank());
  return where(is_within(places + size_like(places, to.first), to.scaled), x,
               scalar_like(x, level));
}

}  // namespace

Value fitted(Value levels, DType type, int64_t row_axis, const Shape& size, const Fit& fit) {
  levels->graph->require(non_negative(levels->dim(row_axis) * levels->dim(row_axis + 1) - 1),
                         "a frame that is to be fitted has no pixels");
  for (const Placement& to : place(levels, row_axis, size, fit)) {
    if (to.size == levels->dim(to.axis)) continue;
    levels = resampled(levels, to, fit.filter);
    if (fit.mode == Fit::Mode::Pad) levels = with_padding(levels, to, fit.gray * white_of(type));
    if (!is_float(type)) levels = unary(Opcode::Floor, clamp(levels, 0, white_of(type)) + 0.5);
  }
  return levels;
}

}  // namespace ingot::aot
