// Fourier transforms in O(n log n), of [rows, length, 2]: by shorter or rounder ones that the
// target has a kernel for, or else in small steps.
#include "jit/expand/expansions.h"

#include <cmath>
#include <numbers>
#include <utility>

namespace ingot::jit {
namespace {

constexpr int64_t kUsualRadix = 16;
constexpr int64_t kLargestRadix = 64;

Value times(Value z, Value w) {
  return part_of(z, 0) * w + part_of(z, 1) * complex(-part_of(w, 1), part_of(w, 0));
}

/// The same part by part, which the epilogue of a transform can do.
Value times_in_parts(Value z, Value w) {
  return concat({part_of(z, 0) * part_of(w, 0) - part_of(z, 1) * part_of(w, 1),
                 part_of(z, 0) * part_of(w, 1) + part_of(z, 1) * part_of(w, 0)},
                z->rank() - 1);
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

Value transform(Value z, const codegen::Target& target);

/// An Fft with gains.
Value filtered(Value z, Value gains, const codegen::Target& target,
               const std::function<Value(Value)>& forward) {
  const Node whole{Fft{}, z->type, z->shape, {z, gains}};
  if (has_kernel(whole, target)) return z->graph->add(whole);
  return conjugate(forward(conjugate(times_in_parts(forward(z), gains))));
}

/// Bluestein's: any transform is a convolution, which transforms of a power of two can do. Those
/// are in the type of `z`, but the chirp's own, which is made at load, is in float64.
Value by_convolving(Value z, const codegen::Target& target) {
  Graph& graph = *z->graph;
  const Sym& length = z->dim(1);
  const Sym doublings = doublings_to(graph, max(length * 2 - 1, 1));
  const Sym size = measured_count(power_of_two(graph, doublings));
  const auto forward = [&](Value x) {
    if (size.is_constant()) return transform(x, target);
    return repeat(graph, doublings, {x}, [&](const Sym& trip, const Values& carried) {
      return Trip{{pass(carried[0], measured_count(power_of_two(graph, trip)), 2)}};
    })[0];
  };
  const Value place = count_along(graph, size, 0, 2);
  const Value distance = minimum(place, size_like(place, size) - place);
  const auto chirp = [&](DType type) { return turned_by(distance * distance, length * 2, type); };
  const Value filter =
      or_zero(less(distance, size_like(place, length)), conjugate(chirp(DType::Float64)));
  const Value gains = cast(forward(unsqueeze(filter, 0)) / size_like(filter, size), z->type);
  const Value y = filtered(times(window_on(z, 1, 0, size), chirp(z->type)), gains, target, forward);
  return slice(times_in_parts(y, chirp(z->type)), 1, 0, length);
}

/// Cooley and Tukey's: a row is a matrix, whose columns are transformed, and then its rows.
Value in_two_steps(Value z, int64_t height, const codegen::Target& target) {
  Graph& graph = *z->graph;
  const Sym& rows = z->dim(0);
  const Sym width = z->dim(1) / height;
  const auto along_columns = [&](Value x) {
    const Value lines = move_axis(x, 1, 2);
    return reshape(transform(with_axes_as(lines, 0, 2, {rows * lines->dim(1)}), target),
                   lines->shape);
  };
  const Value roots = turned_by(count_along(graph, width, 0, 3) * count_along(graph, height, 1, 3),
                                z->dim(1), z->type);
  const Value halfway = times_in_parts(along_columns(reshape(z, {rows, height, width, 2})), roots);
  return reshape(move_axis(along_columns(halfway), 1, 2), z->shape);
}

Value transform(Value z, const codegen::Target& target) {
  const Node whole{Fft{}, z->type, z->shape, {z}};
  if (has_kernel(whole, target)) return z->graph->add(whole);
  const Sym& length = z->dim(1);
  const std::optional<Ints> radices =
      length.is_constant() ? radices_of(length.constant()) : std::nullopt;
  if (!radices) return by_convolving(z, target);
  if (radices->size() == 1) return in_passes(z, *radices);
  auto height = static_cast<int64_t>(std::sqrt(length.constant()));
  while (length.constant() % height != 0) --height;
  return in_two_steps(z, height, target);
}

}  // namespace

Value expand(const Fft& /*op*/, const Values& inputs, const codegen::Target& target) {
  const auto forward = [&](Value z) { return transform(z, target); };
  return inputs.size() == 1 ? forward(inputs[0]) : filtered(inputs[0], inputs[1], target, forward);
}

}  // namespace ingot::jit
