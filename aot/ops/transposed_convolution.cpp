// A transposed convolution of stride s is an ordinary one with s times the filters, one set for
// each phase of the result, followed by views that interleave the phases. No zeros are put between
// pixels.
#include "aot/operators.h"
#include "aot/ops/idioms.h"

namespace ingot::aot {
namespace {

/// Makes an axis of taps into two: the phase, and that phase's taps from the last to the first.
Value split_into_phases(Value weights, int64_t axis, int64_t stride, int64_t dilation) {
  const Sym size = weights->dim(axis);
  const Sym taps = ceil_div((size - 1) * dilation + 1, Sym(stride));
  const Value spread = window_on(unsqueeze(weights, axis + 1), axis + 1, 0, dilation);
  const Value dense =
      window_on(with_axes_as(spread, axis, 2, {size * dilation}), axis, 0, taps * stride);
  const Value phases = with_axes_as(dense, axis, 1, {taps, stride});
  return move_axis(slice(phases, axis, taps - 1, taps, -1), axis + 1, axis);
}

/// Takes weights of [C, M / groups, ...]. The result reaches past the last tap, to a whole stride.
Value spread_out(Value x, Value weights, const Conv& op) {
  const int64_t count = x->rank() - 2;
  const Sym filters = weights->dim(1);
  // As [groups, phases..., M / groups, C / groups, taps...]: a pixel's channels are made together.
  weights = move_axis(with_axes_as(weights, 0, 1, {op.groups, x->dim(1) / op.groups}), 2, 1);
  Syms margins{0, 0};
  for (int64_t i = 0; i < count; ++i) {
    const int64_t axis = 3 + 2 * i;
    weights =
        move_axis(split_into_phases(weights, axis, op.strides[i], op.dilations[i]), axis, 1 + i);
    margins.push_back(weights->dim(axis + 1) - 1);
  }
  const Shape sets = part(weights->shape, 0, count + 2);
  const Value phases = conv(pad(x, margins, margins, scalar_like(x, 0)),
                            with_axes_as(weights, 0, count + 2, {product(sets)}),
                            {Ints(count, 1), Ints(count, 1), op.groups});

  Ints order{0, 1, count + 2};
  Shape shape{x->dim(0), filters * op.groups};
  for (int64_t i = 0; i < count; ++i) {
    order.insert(order.end(), {count + 3 + i, 2 + i});
    shape.push_back(phases->dim(2 + i) * op.strides[i]);
  }
  return reshape(transpose(with_axes_as(phases, 1, 1, sets), order), shape);
}

Value convolve_transposed(Call& call) {
  const Value x = call.input(0);
  const Value weights = call.input(1);
  check(x->rank() > 2 && weights->rank() == x->rank(),
        "the input and the weight need one rank, of at least 3");
  const size_t count = x->rank() - 2;
  const Conv op{call.list("strides", Ints(count, 1)), call.list("dilations", Ints(count, 1)),
                call.integer("group", 1)};
  const Ints pads = call.list("pads", Ints(2 * count, 0));
  const Ints extra = call.list("output_padding", Ints(count, 0));
  const Ints wanted = call.list("output_shape", Ints(count, 0));
  const Shape filter = part(weights->shape, 2, x->rank());
  const std::string mode = call.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
  check(op.strides.size() == count && op.dilations.size() == count && pads.size() == 2 * count &&
            extra.size() == count && wanted.size() == count,
        "strides, dilations, pads, output_padding or output_shape do not fit the input");
  check(std::ranges::min(concatenated(op.strides, op.dilations)) > 0 && op.groups > 0 &&
            std::ranges::min(concatenated(concatenated(pads, extra), wanted)) >= 0,
        "strides, dilations and groups must be positive, and pads and sizes not negative");
  check(!call.has("kernel_shape") ||
            std::ranges::equal(filter, call.attribute<Ints>("kernel_shape"),
                               [](const Sym& a, const Sym& b) { return equal(a, b) != 0; }),
        "kernel_shape contradicts the weight");

  Value y = spread_out(x, weights, op);
  for (int64_t i = 0; i < std::ssize(filter); ++i) {
    const Sym whole =
        (x->dim(2 + i) - 1) * op.strides[i] + (filter[i] - 1) * op.dilations[i] + 1 + extra[i];
    Sym start = pads[i];
    Sym size = whole - pads[i] - pads[count + i];
    if (call.has("output_shape") || mode.starts_with("SAME")) {
      size = call.has("output_shape") ? wanted[i] : x->dim(2 + i) * op.strides[i];
      const Sym excess = max(whole - size, 0);
      start = mode == "SAME_UPPER" ? excess / 2 : excess - excess / 2;
    }
    y = window_on(y, 2 + i, start, size);
  }
  const Value bias = call.optional_input(2);
  return bias ? y + per_channel(bias, y) : y;
}

}  // namespace

Operators transposed_convolution_operators() {
  return {{"ConvTranspose", convolve_transposed,
           "An infinite input can make NaNs up to a stride beyond its filter's reach"}};
}

}  // namespace ingot::aot
