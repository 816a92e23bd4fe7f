// Fourier transforms in O(n log n). A signal is [rows, length, 2], with real parts first.

#include <numbers>
#include <utility>

#include "aot/branching.h"
#include "aot/looping.h"
#include "aot/measuring.h"
#include "aot/operators.h"
#include "aot/ops/idioms.h"
#include "support/error.h"

namespace ingot::aot {
namespace {

constexpr int64_t kUsualRadix = 16;
constexpr int64_t kLargestRadix = 64;

Value part_of(Value z, int64_t which) { return slice(z, z->rank() - 1, which, 1); }

Value complex(Value real, Value imaginary) {
  return where(is_zero(iota(*real->graph, {2}, 0)), real, imaginary);
}

Value conjugate(Value z) { return complex(part_of(z, 0), -part_of(z, 1)); }

Value times(Value z, Value w) {
  return part_of(z, 0) * w + part_of(z, 1) * complex(-part_of(w, 1), part_of(w, 0));
}

/// exp(-2πi · steps / period). `steps` ends in a dimension of 1. Quarter turns come out exactly.
Value turned_by(Value steps, const Sym& period, DType type) {
  const Value whole = size_like(steps, period);
  const Value quarters = elementwise(Opcode::Rem, {steps, whole}) * 4;
  const Value quadrant = quarters / whole;
  const Value angle = cast(quarters - quadrant * whole, DType::Float64) * (std::numbers::pi / 2) /
                      cast(whole, DType::Float64);
  // Each quarter turn is a product with -i, and the imaginary part is a quarter turn ahead.
  const Value phase = quadrant + iota(*steps->graph, {2}, 0);
  const auto has_bit = [](Value x, double bit) {
    return cast(elementwise(Opcode::BitAnd, {x, scalar_like(x, bit)}), DType::Bool);
  };
  const Value magnitude =
      where(has_bit(phase, 1), unary(Opcode::Sin, angle), unary(Opcode::Cos, angle));
  return settled(cast(where(has_bit(phase + 1, 2), -magnitude, magnitude), type));
}

/// One pass of Stockham's transform, after passes whose radices multiply to `done`.
Value pass(Value z, const Sym& done, int64_t radix) {
  Graph& graph = *z->graph;
  const Sym left = abbreviated(graph, z->dim(1) / (done * radix));
  constexpr int64_t kRank = 6;  // [rows, new digit, done, old digit, left, 2]
  const Value digit = count_along(graph, radix, 1, kRank);
  const Value butterfly = turned_by(digit * count_along(graph, radix, 3, kRank), radix, z->type);
  const Value sums = sum(times(reshape(z, {z->dim(0), 1, done, radix, left, 2}), butterfly), {3});
  if (left == 1) return reshape(sums, z->shape);
  return reshape(
      times(sums, turned_by(digit * count_along(graph, left, 4, kRank), left * radix, z->type)),
      z->shape);
}

/// None if the length has a large prime factor.
std::optional<Ints> radices_of(int64_t length) {
  Ints radices;
  while (length > 1) {
    int64_t radix = kUsualRadix;
    while (length % radix != 0) --radix;
    while (radix <= kLargestRadix && (radix == 1 || length % radix != 0)) ++radix;
    if (radix > kLargestRadix) return std::nullopt;
    length /= radices.emplace_back(radix);
  }
  return radices;
}

Value in_passes(Value z, const Ints& radices) {
  int64_t done = 1;
  for (const int64_t radix : radices) z = pass(z, std::exchange(done, done * radix), radix);
  return z;
}

Value transform(Value z);

/// Bluestein's: any transform is a convolution, which transforms of a power of two can do.
Value by_convolving(Value z) {
  Graph& graph = *z->graph;
  const Sym& length = z->dim(1);
  const Sym doublings = doublings_to(graph, max(length * 2 - 1, 1));
  const Sym size = measured_count(power_of_two(graph, doublings));
  const auto forward = [&](Value x) {
    if (size.is_constant()) return transform(x);
    return repeat(graph, doublings, {x}, [&](const Sym& trip, const Values& carried) {
      return Trip{{pass(carried[0], measured_count(power_of_two(graph, trip)), 2)}};
    })[0];
  };
  const Value place = count_along(graph, size, 0, 2);
  const Value distance = minimum(place, size_like(place, size) - place);
  const Value chirp = turned_by(distance * distance, length * 2, z->type);
  const Value filter = or_zero(less(distance, size_like(place, length)), conjugate(chirp));
  const Value spectrum = forward(times(window_on(z, 1, 0, size), chirp));
  const Value filtered = conjugate(times(spectrum, forward(unsqueeze(filter, 0))));
  return slice(times(conjugate(forward(filtered)), chirp), 1, 0, length) / size_like(z, size);
}

Value transform(Value z) {
  const Sym& length = z->dim(1);
  const std::optional<Ints> radices =
      length.is_constant() ? radices_of(length.constant()) : std::nullopt;
  if (radices) return in_passes(z, *radices);
  // Three longer transforms round far more often than one, so they get more digits.
  return cast(by_convolving(cast(z, DType::Float64)), z->type);
}

/// `x` ends in a dimension of 1 for real numbers, or of 2.
Value as_complex(Value x) {
  check(x->rank() >= 2 && is_float(x->type),
        "it needs a signal of reals, with 1 or 2 in its last dimension");
  x->graph->require(either(equal(x->dim(-1), 1), equal(x->dim(-1), 2)),
                    "its last dimension is {}, but must be 1 or 2", {x->dim(-1)});
  return window_on(widened(x), x->rank() - 1, 0, 2);
}

/// Along the dimension before the last.
Value transform_rows(Value z) {
  const Shape rows{product(part(z->shape, 0, z->rank() - 2)), z->dim(-2), 2};
  return reshape(transform(reshape(z, rows)), z->shape);
}

/// The whole spectrum of a real signal, from its first half.
Value mirrored(Value half, const Sym& length) {
  const int64_t axis = half->rank() - 2;
  const Value place = iota(*half->graph, {length}, 0);
  const Value mirror = size_like(place, length) - place;
  const Value z = take(window_on(half, axis, 0, length / 2 + 1), axis, minimum(place, mirror));
  return where(unsqueeze(less(mirror, place), 1), conjugate(z), z);
}

Value transform_along(Call& call, int64_t axis) {
  const Value x = call.input(0);
  const bool is_inverse = call.flag("inverse");
  const bool is_one_sided = call.flag("onesided");
  const int64_t along = x->rank() - 2;
  const Value z = move_axis(as_complex(x), axis, along);
  const Sym usual = is_inverse && is_one_sided ? (x->dim(axis) - 1) * 2 : x->dim(axis);
  const Sym length = call.optional_input(1) ? call.size(1) : usual;
  call.graph().require(non_negative(length - 1), "the signal has a length of {}", {length});
  Value y = is_inverse && is_one_sided ? mirrored(z, length) : window_on(z, along, 0, length);
  y = is_inverse ? conjugate(transform_rows(conjugate(y))) / size_like(y, length)
                 : transform_rows(y);
  if (is_one_sided) y = is_inverse ? part_of(y, 0) : slice(y, along, 0, length / 2 + 1);
  return cast(move_axis(y, along, axis), x->type);
}

Value discrete_transform(Call& call) {
  const int64_t rank = call.input(0)->rank();
  const Sym axis = call.opset() < 20        ? checked_axis(call.integer("axis", 1), rank)
                   : call.optional_input(2) ? call.axis(2, rank)
                                            : checked_axis(-2, rank);
  call.graph().require(non_negative(rank - 2 - axis), "the last axis holds a number's two parts");
  call.optional_input(1);
  return for_each_index(call.graph(), axis, rank - 1,
                        [&](int64_t i) { return transform_along(call, i); });
}

/// In float64. Speech models take the phase of bins so quiet that float32 would leave 0 / 0.
Value short_time_transform(Call& call) {
  const Value signal = call.input(0)->rank() == 2 ? unsqueeze(call.input(0), 2) : call.input(0);
  check(signal->rank() == 3, "it needs a batch of signals");
  const Value window = call.optional_input(2);
  const Sym step = call.size(1);
  const Sym length = call.optional_input(3) ? call.size(3)
                     : window               ? product(window->shape)
                                            : signal->dim(1);
  call.graph().require(non_negative(min(step, length) - 1) * non_negative(signal->dim(1) - length),
                       "a signal of {} has no frames of {} in steps of {}",
                       {signal->dim(1), length, step});
  const Shape frames{(signal->dim(1) - length) / step + 1, length};
  const Value start = iota(call.graph(), frames, 0);
  Value z = take(cast(as_complex(signal), DType::Float64), 1,
                 start * size_like(start, step) + iota(call.graph(), frames, 1));
  if (window) z = z * unsqueeze(cast(with_shape(window, {length}), z->type), 1);
  return cast(slice(transform_rows(z), 2, 0, call.flag("onesided", true) ? length / 2 + 1 : length),
              signal->type);
}

}  // namespace

Operators fourier_operators() {
  return {{"DFT", discrete_transform}, {"STFT", short_time_transform}};
}

}  // namespace ingot::aot
