// Decoders and upscalers repeat each pixel, and then convolve with three taps. Two of the taps then
// meet the same pixel, so their weights can be added at load. What is left is a convolution of the
// small image with two taps, for each phase of the result: in two dimensions, 4/9 of the products.
#include "jit/lower/operations.h"

#include "codegen/program.h"
#include "ir/vocabulary/idioms.h"

namespace ingot::jit {
namespace {

/// With fewer, the time goes to reading the weights, which this makes larger.
constexpr int64_t kFewestPixels = 1024;

bool comes_in_twos(Value x, int64_t axis) {
  if (x->dim(axis).divisor() % 2 != 0) return false;
  Syms index = any_index(x);
  index[axis] = Sym::index("#pair", x->dim(axis) / 2) * 2 + Sym::index("#twin", 2);
  const Place place = trace(x, {index}).place;
  return std::ranges::none_of(concatenated(place.index, {place.guard}),
                              [](const Sym& sym) { return depends_on(sym, "#twin"); });
}

}  // namespace

Value convolve_before_enlarging(Value x, Value weights, const Conv& op, ProductLowering& products) {
  const int64_t count = x->rank() - 2;
  const Syms margins = concatenated(Syms(2), Syms(count, 1));
  if (!x->is<Pad>() || !is_view(x) || x->as<Pad>()->before != margins || op.groups != 1 ||
      op.strides != Ints(count, 1) || op.dilations != op.strides || !is_float(x->type) ||
      part(weights->shape, 2, x->rank()) != Syms(count, 3)) {
    return {};
  }
  const Value large = x->inputs[0];
  Value small = large;
  Value filters = widened(weights);  // Each axis puts its phases in front.
  for (int64_t axis = x->rank() - 1; axis >= 2; --axis) {
    if (x->dim(axis) != large->dim(axis) + 2 || !comes_in_twos(large, axis)) return {};
    small = slice(small, axis, 0, large->dim(axis) / 2, 2);
    const int64_t along = axis + filters->rank() - x->rank();
    const auto tap = [&](int64_t i) { return unsqueeze(slice(filters, along, i, 1), 0); };
    filters = concat({concat({tap(0) + tap(1), tap(2)}, along + 1),
                      concat({tap(0), tap(1) + tap(2)}, along + 1)},
                     0);
  }
  const Sym pixels = small->dim(0) * product(part(small->shape, 2, x->rank()));
  if (x->dim(0) != large->dim(0) || x->dim(1) != large->dim(1) ||
      estimate(pixels, codegen::kTypicalSize) < kFewestPixels) {
    return {};
  }

  const Shape sets = part(filters->shape, 0, count + 1);
  const Value y = products.convolve(
      pad(small, margins, margins, x->inputs[1]),
      cast(with_axes_as(filters, 0, count + 1, {product(sets)}), weights->type), op, true);
  // [N, phases..., M, places...] as [N, M, place and phase...]. The first and the last are spare.
  Ints order{0, count + 1};
  Shape shape{x->dim(0), weights->dim(0)};
  for (int64_t i = 0; i < count; ++i) {
    order.insert(order.end(), {count + 2 + i, 1 + i});
    shape.push_back(y->dim(2 + i) * 2);
  }
  Value result = reshape(transpose(with_axes_as(y, 1, 1, sets), order), shape);
  for (int64_t axis = 2; axis < x->rank(); ++axis)
    result = slice(result, axis, 1, large->dim(axis));
  return result;
}

}  // namespace ingot::jit
