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

/// Each pixel sums the taps of the windows that cover it.
Value fold_windows(Call& call) {
  Graph& graph = call.graph();
  const Value x = call.input(0);
  check(x->rank() == 3, "it needs 3 dimensions");
  const Shape size = call.sizes(2);
  const Shape image = concatenated({x->dim(0), x->dim(1) / product(size)}, call.sizes(1));
  const PaddedWindow window = read_window(call, image, size);
  const Shape places = window.places(graph, image);
  const int64_t rank = std::ssize(image);

  const Shape terms = concatenated(image, size);
  Values taps{iota(graph, terms, 0), iota(graph, terms, 1)};
  Values starts;
  Value covers = filled(graph, DType::Bool, {}, 1.0);
  for (int64_t i = 0; i < rank - 2; ++i) {
    const Value tap = taps.emplace_back(iota(graph, terms, rank + i));
    const Value start = iota(graph, terms, 2 + i) + size_like(tap, window.before[2 + i]) -
                        tap * size_like(tap, window.dilations[i]);
    const Value stride = size_like(tap, window.strides[i]);
    const Value place = starts.emplace_back(kept_within(start / stride, places[i]));
    covers = both(covers, equal(place * stride, start));
  }
  const Value windows = reshape(x, concatenated(concatenated(part(image, 0, 2), size), places));
  const Ints tap_axes = count_up(rank, std::ssize(terms));
  return reshape(sum(or_zero(covers, gather(windows, concatenated(taps, starts))), tap_axes),
                 image);
}

}  // namespace

Operators convolution_operators() {
  return {{"CausalConvWithState", convolve_stream}, {"Col2Im", fold_windows}, {"Conv", convolve}};
}

}  // namespace ingot::aot
