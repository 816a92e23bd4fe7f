// Operators that slide a window over [N, C, ...].
#include "aot/operators.h"

namespace ingot::aot {
namespace {

struct PaddedWindow : Window {
  Syms before{0, 0};
  Syms after{0, 0};

  [[nodiscard]] Sym reach(size_t i) const { return (size[i] - 1) * dilations[i] + 1; }
  [[nodiscard]] Value padded(Value x, const Scalar& fill) const {
    return pad(x, before, after, filled(*x->graph, x->type, {}, fill));
  }
};

PaddedWindow read_window(Call& call, const Shape& size) {
  const Value x = call.input(0);
  const size_t count = size.size();
  PaddedWindow window{
      {size, call.list("strides", Ints(count, 1)), call.list("dilations", Ints(count, 1))}};
  const Ints pads = call.list("pads", Ints(2 * count, 0));
  check(x->shape.size() == count + 2 && pads.size() == 2 * count &&
            window.strides.size() == count && window.dilations.size() == count,
        "the window {}, its strides, dilations or pads do not fit the input", size);
  const std::string mode = call.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
  for (size_t i = 0; i < count; ++i) {
    check(size[i].range().high > 0 && window.strides[i] > 0 && pads[i] >= 0 && pads[count + i] >= 0,
          "the window and its strides must be positive, and pads not negative");
    if (!mode.starts_with("SAME")) {
      window.before.emplace_back(pads[i]);
      window.after.emplace_back(pads[count + i]);
      continue;
    }
    const Sym& length = x->shape[i + 2];
    const Sym last_start = (ceil_div(length, window.strides[i]) - 1) * window.strides[i];
    const Sym total = max(last_start + window.reach(i) - length, 0);
    window.before.push_back(mode == "SAME_UPPER" ? total / 2 : total - total / 2);
    window.after.push_back(total - window.before.back());
  }
  return window;
}

Value convolve(Call& call) {
  const Value x = call.input(0);
  const Value weights = call.input(1);
  check(weights->rank() > 2, "the weight needs at least 3 dimensions");
  const Shape filter = part(weights->shape, 2, weights->rank());
  check(!call.has("kernel_shape") ||
            std::ranges::equal(filter, call.attribute<Ints>("kernel_shape"),
                               [](const Sym& a, const Sym& b) { return equal(a, b) != 0; }),
        "kernel_shape contradicts the weight");
  const PaddedWindow window = read_window(call, filter);
  const Value y = conv(window.padded(x, 0.0), weights,
                       {window.strides, window.dilations, call.integer("group", 1)});
  const Value bias = call.optional_input(2);
  return bias ? y + per_channel(bias, y) : y;
}

PaddedWindow read_pool_window(Call& call) {
  const auto size = call.attribute<Ints>("kernel_shape");
  return read_window(call, {size.begin(), size.end()});
}

/// Combines each window of `padded`, which is the input with the window's padding.
Value pool(Call& call, const PaddedWindow& window, Opcode combiner, Value padded) {
  const int64_t rank = padded->rank();
  Syms overhang(rank, 0);
  for (int64_t i = 2; call.flag("ceil_mode") && i < rank; ++i) {
    // One more window, which hangs over the end, unless it would start in the padding.
    const int64_t stride = window.strides[i - 2];
    const Sym& length = padded->dim(i);
    const Sym last = min(ceil_div(length - window.reach(i - 2), stride),
                         (length - window.after[i] - 1) / stride);
    overhang[i] = last * stride + window.reach(i - 2) - length;
  }
  const Value neutral = filled(call.graph(), padded->type, {}, identity_of(combiner, padded->type));
  const Value windows = unfold(pad(padded, Syms(rank, 0), overhang, neutral), window);
  return reshape(reduce(combiner, windows, count_up(rank, windows->rank())),
                 part(windows->shape, 0, rank));
}

Value max_pool(Call& call) {
  call.ignore("storage_order");  // It concerns the second output alone.
  const Value x = call.input(0);
  const PaddedWindow window = read_pool_window(call);
  return pool(call, window, Opcode::Max, window.padded(x, lowest_of(x->type)));
}

Value average_pool(Call& call) {
  const Value x = widened(call.input(0));
  const PaddedWindow window = read_pool_window(call);
  const Value sum = pool(call, window, Opcode::Add, window.padded(x, 0.0));

  const Value ones =
      filled(call.graph(), x->type, concatenated({1, 1}, part(x->shape, 2, x->rank())), 1.0);
  const Value counted = window.padded(ones, call.flag("count_include_pad") ? 1.0 : 0.0);
  const Value count = uniform_value(counted) && !call.flag("ceil_mode")
                          ? cast(size_value(call.graph(), product(window.size)), x->type)
                          : pool(call, window, Opcode::Add, counted);
  return cast(sum / count, call.input(0)->type);
}

}  // namespace

Operators window_operators() {
  return {{"AveragePool", average_pool}, {"Conv", convolve}, {"MaxPool", max_pool}};
}

}  // namespace ingot::aot
