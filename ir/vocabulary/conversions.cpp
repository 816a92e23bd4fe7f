#include "ir/vocabulary/conversions.h"

#include <cmath>

#include "ir/vocabulary/idioms.h"
#include "support/error.h"

namespace ingot::ir {
namespace {

using enum DType;

/// A sign, an exponent and a fraction. Magnitudes above `largest` are not finite.
struct SmallFloat {
  DType type;
  int fraction_bits;
  int bias;
  int largest;
  int nan = 0;  ///< Zero if it has none. Where it is the sign bit, there is no negative zero.
  int infinity = 0;

  [[nodiscard]] int sign() const { return 1 << (code_bits(type) - 1); }
};

constexpr std::array kSmallFloats{
    SmallFloat{Float8E4M3FN, 3, 7, 0x7E, 0x7F},
    SmallFloat{Float8E4M3FNUZ, 3, 8, 0x7F, 0x80},
    SmallFloat{Float8E5M2, 2, 15, 0x7B, 0x7E, 0x7C},
    SmallFloat{Float8E5M2FNUZ, 2, 16, 0x7F, 0x80},
    SmallFloat{Float6E2M3, 3, 1, 0x1F},
    SmallFloat{Float6E3M2, 2, 3, 0x1F},
    SmallFloat{Float4E2M1, 1, 1, 0x7},
};

const SmallFloat& format_of(DType type) {
  return *std::ranges::find(kSmallFloats, type, &SmallFloat::type);
}

constexpr int kFractionBits = 23;  // Of float32.
constexpr int kBias = 127;

Value is(Value x, double number) { return equal(x, scalar_like(x, number)); }
Value or_else(Value condition, double number, Value x) {
  return where(condition, scalar_like(x, number), x);
}

Value two_to(Value exponent) { return bitcast((exponent + kBias) * (1 << kFractionBits), Float32); }

Value decoded(Value code, const SmallFloat& format) {
  const Value magnitude = bits_in(code, 0, code_bits(format.type) - 1);
  const Value normal = bitcast(magnitude * (1 << (kFractionBits - format.fraction_bits)) +
                                   ((kBias - format.bias) << kFractionBits),
                               Float32);
  // The second is the smaller just where the exponent is zero, and there it is the right one.
  Value y = minimum(normal, normal * 2 - std::ldexp(1.0, 1 - format.bias));
  if (format.largest + 1 < format.sign())
    y = or_else(less(scalar_like(code, format.largest), magnitude), NAN, y);
  if (format.infinity != 0) y = or_else(is(magnitude, format.infinity), INFINITY, y);
  if (format.nan == format.sign()) y = or_else(is(code, format.nan), NAN, y);
  return where(less(magnitude, code), -y, y);
}

Value encoded(Value x, const SmallFloat& format, bool saturates) {
  constexpr double kBeyondAll = 0x1p20;
  const Value size = minimum(unary(Opcode::Abs, x), scalar_like(x, kBeyondAll));
  const Value own = bits_in(bitcast(cast(size, Float32), Int32), kFractionBits, 8) - kBias;
  const Value exponent = maximum(own, scalar_like(own, 1 - format.bias));
  // A number of steps that rounds up to a power of two carries into the exponent.
  const Value steps =
      unary(Opcode::Round, size * cast(two_to(-exponent + format.fraction_bits), size->type));
  Value code = (exponent + (format.bias - 1)) * (1 << format.fraction_bits) + cast(steps, Int32);
  const int beyond = saturates || format.nan == 0 ? format.largest
                     : format.infinity != 0       ? format.infinity
                                                  : format.nan;
  code = or_else(less(scalar_like(code, format.largest), code), beyond, code);
  code = or_else(is_nan(x), format.nan != 0 ? format.nan : format.sign(), code);
  Value has_sign = is_negative(bitcast(cast(x, Float32), Int32));
  if (format.nan == format.sign()) has_sign = both(has_sign, cast(code, Bool));
  return elementwise(Opcode::BitOr, {code, cast(has_sign, Int32) * format.sign()});
}

Value decoded_power(Value code) {
  return or_else(is(code, 0xFF), NAN, or_else(is_zero(code), 0x1p-127, two_to(code - kBias)));
}

Value encoded_power(Value x, const Narrowing& narrowing) {
  using enum Narrowing::Direction;
  const Value bits = bits_in(bitcast(cast(x, Float32), Int32), 0, 31);
  const int one = 1 << kFractionBits;
  const int nudge = narrowing.direction == Up        ? one - 1
                    : narrowing.direction == Nearest ? one / 2
                                                     : 0;
  const Value size = unary(Opcode::Abs, x);
  const Value code =
      or_else(at_most(size, scalar_like(x, 0x1p-127)), 0, bits_in(bits + nudge, kFractionBits, 8));
  if (narrowing.saturates) return or_else(is_nan(x), 0xFF, minimum(code, scalar_like(code, 0xFE)));
  return or_else(any_of(is_nan(x), less(size, scalar_like(x, 0x1p-127))), 0xFF, code);
}

bool is_signed_code(DType type) { return type == Int4 || type == Int2; }

/// As a float32.
Value number_of(Value x) {
  const Value code = bits_in(cast(bitcast(x, UInt8), Int32), 0, code_bits(x->type));
  if (x->type == Float8E8M0) return decoded_power(code);
  if (!is_integer_code(x->type)) return decoded(code, format_of(x->type));
  // The last place of 2^23 is 1. On a GPU this is several times as quick as a cast.
  const int zero = -integers_in(x->type).first;
  const Value origin = scalar_like(code, (kBias + kFractionBits) << kFractionBits | zero);
  return bitcast(elementwise(Opcode::BitXor, {code, origin}), Float32) - (0x1p23 + zero);
}

Value code_for(Value x, DType type, const Narrowing& narrowing) {
  if (is_integer_code(type)) {
    // Integers wrap. A real that is out of range is undefined, and gives zero in ONNX's reference.
    if (is_float(x->type)) {
      const auto [lowest, highest] = integers_in(type);
      x = or_zero(both(less(scalar_like(x, lowest - 1), x), less(x, scalar_like(x, highest + 1))),
                  x);
    }
    return bits_in(cast(x, Int32), 0, code_bits(type));
  }
  if (type == Float8E8M0) return encoded_power(as_real(x), narrowing);
  return encoded(as_real(x), format_of(type), narrowing.saturates);
}

}  // namespace

bool is_integer_code(DType type) { return is_signed_code(type) || type == UInt4 || type == UInt2; }

std::pair<int, int> integers_in(DType type) {
  const int count = 1 << (is_code(type) ? code_bits(type) : 8);
  const int lowest = is_signed_code(type) || type == Int8 ? -count / 2 : 0;
  return {lowest, lowest + count - 1};
}

Value converted(Value x, DType type, const Narrowing& narrowing) {
  if (x->type == type) return x;
  if (is_integer_code(x->type) && !is_float(type)) x = cast(number_of(x), Int32);
  if (is_code(x->type)) x = number_of(x);
  return is_code(type) ? bitcast(cast(code_for(x, type, narrowing), UInt8), type) : cast(x, type);
}

Value saturated_code(Value real, DType type) {
  const auto [lowest, highest] = integers_in(type);
  return converted(clamp(unary(Opcode::Round, real), lowest, highest), type);
}

}  // namespace ingot::ir
