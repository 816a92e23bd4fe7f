#include "aot/ops/interpolation.h"

#include "aot/ops/idioms.h"

namespace ingot::aot {
namespace {

/// Far outside any tensor, yet with neighbours that an int64 can hold.
constexpr double kFarthest = 0x1p60;

Value position_of(Value whole) { return cast(clamp(whole, -kFarthest, kFarthest), DType::Int64); }

}  // namespace

Value linear_filter(Value distance) {
  return maximum(-unary(Opcode::Abs, distance) + 1, scalar_like(distance, 0));
}

Value cubic_filter(Value distance, double a) {
  const Value d = minimum(unary(Opcode::Abs, distance), scalar_like(distance, 2));
  const Value near = (d * (a + 2) - (a + 3)) * d * d + 1;
  const Value far = (d - 1) * (d - 2) * (d - 2) * a;
  return where(less(d, scalar_like(d, 1)), near, far);
}

Taps nearest_taps(Value coordinate) {
  return {{position_of(unary(Opcode::Round, coordinate)), scalar_like(coordinate, 1)}};
}

Taps linear_taps(Value coordinate) {
  const Value below = unary(Opcode::Floor, coordinate);
  const Value fraction = coordinate - below;
  return {{position_of(below), -fraction + 1}, {position_of(below) + 1, fraction}};
}

Taps cubic_taps(Value coordinate) {
  constexpr double kSlope = -0.75;
  const Value below = unary(Opcode::Floor, coordinate);
  return transformed(std::array{-1.0, 0.0, 1.0, 2.0}, [&](double step) {
    return Tap{position_of(below) + step, cubic_filter(coordinate - below - step, kSlope)};
  });
}

Taps with_zeros_outside(Taps taps, const Sym& size) {
  for (Tap& tap : taps) {
    tap.is_inside = is_within(tap.position, size);
    tap.position = kept_within(tap.position, size);
  }
  return taps;
}

Values weighted_elements(Value x, const Values& leading, std::span<const Taps> axes) {
  if (axes.empty()) return {gather(x, leading)};
  Values terms;
  for (const auto& [position, weight, is_inside] : axes.front()) {
    for (const Value y : weighted_elements(x, concatenated(leading, {position}), axes.subspan(1))) {
      terms.push_back((is_inside ? or_zero(is_inside, y) : y) * cast(weight, y->type));
    }
  }
  return terms;
}

Value interpolate(Value x, const Values& leading, std::span<const Taps> axes) {
  Value total;
  for (const Value term : weighted_elements(x, leading, axes)) total = total ? total + term : term;
  return total;
}

}  // namespace ingot::aot
