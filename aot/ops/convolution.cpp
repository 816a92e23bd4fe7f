#include "aot/operators.h"
#include "aot/ops/windows.h"

namespace ingot::aot {
namespace {

Value with_bias(Call& call, Value y) {
  const Value bias = call.optional_input(2);
  return bias ? y + per_channel(bias, y) : y;
}

Value convolve(Call& call) {
  return with_bias(call, convolve_as_told(call, call.input(0), call.input(1)));
}

/// The state is the samples that came before the input.
Values convolve_stream(Call& call) {
  const Value x = call.input(0);
  const Value weights = call.input(1);
  const int64_t dilation = call.integer("dilation", 1);
  check(x->rank() == 3 && weights->rank() == 3 && dilation > 0,
        "it needs 3 dimensions and a positive dilation");
  const Sym memory = (weights->dim(2) - 1) * dilation;
  const Value past = call.optional_input(3) ? call.input(3) : scalar_like(x, 0);
  const Value samples = concat({broadcast_to(past, {x->dim(0), x->dim(1), memory}), x}, 2);
  // With one more sample there is a window even if the input is empty.
  const Value spare = window_on(samples, 2, 0, samples->dim(2) + 1);
  const Value windows = slice(unfold(spare, {{weights->dim(2)}, {1}, {dilation}}), 2, 0, x->dim(2));
  const Value terms = widened(windows) * broadcast_to(widened(weights), windows->shape);
  Value y = with_bias(call, cast(without_axes(sum(terms, {3}), {3}), x->type));
  if (call.choice("activation", {"none", "silu", "swish"}) != "none") {
    y = y * unary(Opcode::Sigmoid, y);
  }
  return {y, slice(samples, 2, x->dim(2), memory)};
}

/// With `step - 1` zeros after each element along `axis`.
Value spread_out(Value x, int64_t axis, int64_t step) {
  Shape shape = x->shape;
  shape[axis] = shape[axis] * step;
  return reshape(window_on(unsqueeze(x, axis + 1), axis + 1, 0, step), shape);
}

/// Each pixel sums the taps of the windows that cover it. The pixels go in groups of one stride:
/// each of a group has the same windows, and in them the taps of its own phase.
Value fold_windows(Call& call) {
  Graph& graph = call.graph();
  const Value x = call.input(0);
  check(x->rank() == 3, "it needs 3 dimensions");
  const Shape size = call.sizes(2);
  const Shape planes{x->dim(0), x->dim(1) / product(size)};
  const Shape image = concatenated(planes, call.sizes(1));
  const PaddedWindow window = read_window(call, image, size);
  const int64_t axes = std::ssize(size);

  // [N, C, taps..., places...] gives [N, C, (groups, phases)..., windows...].
  Value windows = reshape(x, concatenated(concatenated(planes, size), window.places(graph, image)));
  Shape terms = planes;
  Shape counts;
  Shape covered = planes;
  Ints leaps;  // From one window that may cover a pixel to the next.
  for (int64_t i = 0; i < axes; ++i) {
    const int64_t stride = window.strides[i];
    const int64_t dilation = window.dilations[i];
    const int64_t leap = leaps.emplace_back(dilation % stride == 0 ? dilation / stride : 1);
    const Sym count = counts.emplace_back(ceil_div(window.reach(i), Sym(stride * leap)));
    const Sym groups = ceil_div(window.before[2 + i] + image[2 + i], Sym(stride));
    const Sym spare = (count - 1) * leap;
    windows = window_on(spread_out(windows, 2 + i, dilation), 2 + i, 0, (spare + 1) * stride);
    windows = window_on(windows, 2 + axes + i, -spare, spare + groups);
    terms = concatenated(std::move(terms), {groups, stride});
    covered.push_back(groups * stride);
  }
  terms = concatenated(std::move(terms), counts);

  Values taps{iota(graph, terms, 0), iota(graph, terms, 1)};
  Values places;
  for (int64_t i = 0; i < axes; ++i) {
    const Value which = iota(graph, terms, 2 + 2 * axes + i);
    const Value back = which * size_like(which, leaps[i]);
    taps.push_back(back * size_like(back, window.strides[i]) + iota(graph, terms, 3 + 2 * i));
    places.push_back(iota(graph, terms, 2 + 2 * i) + size_like(back, (counts[i] - 1) * leaps[i]) -
                     back);
  }
  const Value all = gather(windows, concatenated(taps, places));
  Value y = reshape(sum(all, count_up(2 + 2 * axes, std::ssize(terms))), covered);
  for (int64_t i = 2; i < 2 + axes; ++i) y = slice(y, i, window.before[i], image[i]);
  return y;
}

}  // namespace

Operators convolution_operators() {
  return {{"CausalConvWithState", convolve_stream}, {"Col2Im", fold_windows}, {"Conv", convolve}};
}

}  // namespace ingot::aot
