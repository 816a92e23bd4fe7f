#include "ir/vocabulary/interpolation.h"

#include "ir/vocabulary/idioms.h"

namespace ingot::ir {
namespace {

/// Far outside any tensor, yet with neighbours that an int64 can hold.
constexpr double kFarthest = 0x1p60;

Value position_of(Value whole) { return cast(clamp(whole, -kFarthest, kFarthest), DType::Int64); }

/// As `mirrored_within`, with the mirrors half an element further out.
Value mirrored_past_edges(Value position, const Sym& size) {
  const Value period = size_like(position, size * 2);
  const Value phase = elementwise(Opcode::Rem, {maximum(position, -position - 1), period});
  return minimum(phase, period - 1 - phase);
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

Taps taps_of(const Sample& op, Value coordinate, const Sym& size) {
  using enum Sample::Border;
  constexpr std::array kFilters{nearest_taps, linear_taps, cubic_taps};
  const auto move_inside = op.border == MirrorOnEdge     ? mirrored_within
                           : op.border == MirrorPastEdge ? mirrored_past_edges
                                                         : kept_within;
  Taps taps = kFilters.at(static_cast<size_t>(op.filter))(coordinate);
  for (Tap& tap : taps) {
    if (op.border == Zeros) tap.is_inside = is_within(tap.position, size);
    tap.position = move_inside(tap.position, size);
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

}  // namespace ingot::ir
