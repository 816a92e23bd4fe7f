#include "aot/operators.h"
#include "aot/ops/windows.h"

namespace ingot::aot {
namespace {

PaddedWindow read_pool_window(Call& call) {
  const auto size = call.attribute<Ints>("kernel_shape");
  return read_window(call, call.input(0)->shape, {size.begin(), size.end()});
}

/// `padded` has the window's padding. What hangs over that leaves `combiner` unchanged.
Value windows_of(Call& call, const PaddedWindow& window, Opcode combiner, Value padded) {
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
  return unfold(pad(padded, Syms(rank, 0), overhang, neutral), window);
}

/// Of [N, C, places..., taps...].
Ints tap_axes(Value windows) { return count_up(windows->rank() / 2 + 1, windows->rank()); }

Value combine_taps(Opcode combiner, Value windows) {
  return without_axes(reduce(combiner, windows, tap_axes(windows)), tap_axes(windows));
}

Value pool(Call& call, const PaddedWindow& window, Opcode combiner, Value padded) {
  return combine_taps(combiner, windows_of(call, window, combiner, padded));
}

/// Takes the numbers of elements in row-major order, and reverses the dimensions after N and C.
Value in_column_major_order(Value number, const Shape& shape) {
  const Shape image = part(shape, 2, std::ssize(shape));
  const auto volume = [&](int64_t begin, int64_t end) {
    return size_like(number, product(part(image, begin, end)));
  };
  const int64_t rank = std::ssize(image);
  Value result = number / volume(0, rank) * volume(0, rank);
  for (int64_t i = 0; i < rank; ++i) {
    const Value digit = elementwise(Opcode::Rem, {number / volume(i + 1, rank), volume(i, i + 1)});
    result = result + digit * volume(0, i);
  }
  return result;
}

Values max_pool(Call& call) {
  const Value x = call.input(0);
  const bool is_column_major = call.flag("storage_order");
  const PaddedWindow window = read_pool_window(call);
  const Value windows = windows_of(call, window, Opcode::Max, window.padded(x, lowest_of(x->type)));

  const Scalar none = highest_of(DType::Int64);
  const Value all = reshape(iota(call.graph(), {product(x->shape)}, 0), x->shape);
  const Value numbers = windows_of(call, window, Opcode::Min, window.padded(all, none));
  const Value winners = where(find_extremes(Opcode::Max, windows, tap_axes(windows)), numbers,
                              filled(call.graph(), DType::Int64, {}, none));
  const Value first = combine_taps(Opcode::Min, winners);
  return {combine_taps(Opcode::Max, windows),
          is_column_major ? in_column_major_order(first, x->shape) : first};
}

Value average_pool(Call& call) {
  const Value x = widened(call.input(0));
  const PaddedWindow window = read_pool_window(call);
  const Value total = pool(call, window, Opcode::Add, window.padded(x, 0.0));

  const Value ones =
      filled(call.graph(), x->type, concatenated({1, 1}, part(x->shape, 2, x->rank())), 1.0);
  const Value counted = window.padded(ones, call.flag("count_include_pad") ? 1.0 : 0.0);
  const Value count = uniform_value(counted) && !call.flag("ceil_mode")
                          ? size_like(x, product(window.size))
                          : pool(call, window, Opcode::Add, counted);
  return cast(total / count, call.input(0)->type);
}

Value lp_pool(Call& call) {
  const Value x = call.input(0);
  const auto p = static_cast<double>(call.integer("p", 2));
  check(p > 0, "p must be positive");
  const PaddedWindow window = read_pool_window(call);
  const Value total =
      pool(call, window, Opcode::Add, window.padded(magnitude_to(widened(x), p), 0.0));
  return cast(magnitude_to(total, 1 / p), x->type);
}

Value max_unpool(Call& call) {
  const Value x = call.input(0);
  const PaddedWindow window = read_pool_window(call);
  Shape shape = x->shape;
  for (int64_t i = 2; i < x->rank(); ++i) {
    shape[i] = (shape[i] - 1) * window.strides[i - 2] + window.size[i - 2] - window.before[i] -
               window.after[i];
  }
  if (call.optional_input(2)) shape = call.sizes(2);
  for (const Sym& size : shape) call.graph().require(non_negative(size), "a size is {}", {size});
  const Value zeros = filled(call.graph(), x->type, {product(shape)}, 0.0);
  return reshape(scatter(zeros, x, {call.input(1)}), shape);
}

}  // namespace

Operators pool_operators() {
  return {{"AveragePool", average_pool},
          {"LpPool", lp_pool},
          {"MaxPool", max_pool},
          {"MaxUnpool", max_unpool}};
}

}  // namespace ingot::aot
