// A transposed convolution of stride s is an ordinary one with s times the filters, one set for
// each phase of the result, followed by views that interleave the phases. No zeros are put between
// pixels, nor among a filter's taps, where they would make NaN of an infinite input. So phases with
// fewer taps than the others get a convolution of their own.
#include <numeric>

#include "aot/operators.h"

namespace ingot::aot {
namespace {

/// Adjacent phases that one convolution makes. Each has every stride-th tap of the filter, from a
/// tap of its own on.
struct Phases {
  Sym count;
  Sym first_tap;  ///< Of the first phase.
  Sym taps;       ///< Of each. It may be zero.
};

/// All the phases along one axis, in order. The stride and the dilation have no common factor.
std::vector<Phases> phases_of(const Sym& size, int64_t stride, int64_t dilation) {
  if (dilation == 1) {
    const Sym taps = ceil_div(size, Sym(stride));
    const Sym full = size - (taps - 1) * stride;
    if (full == stride) return {{stride, 0, taps}};
    return {{full, 0, taps}, {stride - full, full, taps - 1}};
  }
  std::vector<Phases> phases(stride);
  for (int64_t tap = 0; tap < stride; ++tap)
    phases[tap * (dilation % stride) % stride] = {1, tap, ceil_div(size - tap, Sym(stride))};
  return phases;
}

void check_convolution_count(Value weights, const Conv& op) {
  constexpr double kMost = 1024;
  double count = 1;
  for (int64_t i = 0; i < std::ssize(op.strides); ++i) {
    const bool is_even = weights->dim(2 + i) % op.strides[i] == 0;
    count *= op.dilations[i] > 1 ? static_cast<double>(op.strides[i]) : is_even ? 1 : 2;
  }
  if (count > kMost) {
    fail(Fault::Unsupported,
         "its strides and dilations make it over {} convolutions: write the dilation out as zeros "
         "in the filter",
         kMost);
  }
}

/// Makes an axis of taps into two: these phases, and their taps from the last to the first.
Value taps_for(const Phases& phases, Value weights, int64_t axis, int64_t stride) {
  const Sym taps = max(phases.taps, 1);
  const Value rows = with_axes_as(window_on(weights, axis, phases.first_tap, taps * stride), axis,
                                  1, {taps, stride});
  const Value own = slice(rows, axis + 1, 0, phases.count);
  return move_axis(slice(own, axis, taps - 1, taps, -1), axis + 1, axis);
}

/// How many pixels back from its own a result reads at most, along one axis.
Sym reach_of(const Sym& taps, const Conv& op, int64_t i) {
  return (taps - 1) * op.dilations[i] / op.strides[i];
}

/// Gives [N, groups, phases..., M / groups, places...], so a pixel's channels are made together.
/// The weights are [groups, phases..., M / groups, C / groups, taps...], with phases for the first
/// `i` axes so far. Along the others, `x` has margins as wide as the reach.
Value convolve_phases(Value x, Value weights, const Conv& op, int64_t i = 0) {
  if (i == x->rank() - 2) {
    const Shape sets = part(weights->shape, 0, i + 2);
    const Value filters = with_axes_as(weights, 0, i + 2, {product(sets)});
    return with_axes_as(conv(x, filters, {Ints(i, 1), op.dilations, op.groups}), 1, 1, sets);
  }
  const int64_t axis = 3 + 2 * i;
  const Sym reach = reach_of(weights->dim(axis), op, i);
  const auto convolve = [&](const Phases& phases) {
    const Value own = taps_for(phases, weights, axis, op.strides[i]);
    const Sym delay = min(phases.first_tap * op.dilations[i] / op.strides[i], reach);
    const Sym span = (own->dim(axis + 1) - 1) * op.dilations[i];
    const Value pixels = slice(x, 2 + i, reach - delay - span, x->dim(2 + i) - reach + span);
    const Value y = convolve_phases(pixels, move_axis(own, axis, 1 + i), op, i + 1);
    if (is_non_negative(phases.taps - 1)) return y;
    return or_zero(cast(size_value(*x->graph, phases.taps), DType::Bool), y);
  };
  const std::vector<Phases> all = phases_of(weights->dim(axis), op.strides[i], op.dilations[i]);
  return concat(transformed(all, convolve), 2 + i);
}

/// Takes weights of [C, M / groups, ...]. The result reaches past the last tap, to a whole stride.
Value spread_out(Value x, Value weights, const Conv& op) {
  const int64_t count = x->rank() - 2;
  // A factor that the stride and the dilation share only puts zeros between the results.
  Conv coprime = op;
  Syms margins{0, 0};
  for (int64_t i = 0; i < count; ++i) {
    coprime.strides[i] /= std::gcd(op.strides[i], op.dilations[i]);
    coprime.dilations[i] /= std::gcd(op.strides[i], op.dilations[i]);
    margins.push_back(reach_of(weights->dim(2 + i), coprime, i));
  }
  check_convolution_count(weights, coprime);
  const Value grouped = with_axes_as(weights, 0, 1, {op.groups, x->dim(1) / op.groups});
  const Value phases = convolve_phases(pad(x, margins, margins, scalar_like(x, 0)),
                                       move_axis(grouped, 2, 1), coprime);

  Ints order{0, 1, count + 2};
  Shape shape{x->dim(0), weights->dim(1) * op.groups};
  for (int64_t i = 0; i < count; ++i) {
    order.insert(order.end(), {count + 3 + i, 2 + i});
    shape.push_back(phases->dim(count + 3 + i) * coprime.strides[i]);
  }
  Value y = reshape(transpose(phases, order), shape);
  for (int64_t i = 0; i < count; ++i) {
    const int64_t gap = op.strides[i] / coprime.strides[i];
    if (gap == 1) continue;
    const Value spaced = window_on(unsqueeze(y, 3 + i), 3 + i, 0, gap);
    y = with_axes_as(spaced, 2 + i, 2, {y->dim(2 + i) * gap});
  }
  return y;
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

Operators transposed_convolution_operators() { return {{"ConvTranspose", convolve_transposed}}; }

}  // namespace ingot::aot
