#include "ir/opcode.h"

#include <array>
#include <cmath>

#include "support/error.h"

namespace ingot::ir {
namespace {

using enum Domain;

constexpr auto kOpcodes = std::to_array<OpcodeInfo>({
    {"copy", 1, Any, 0},
    {"cast", 1, Any, 1},
    {"neg", 1, Numbers, 1},
    {"abs", 1, Numbers, 1},
    {"floor", 1, Floats, 1},
    {"ceil", 1, Floats, 1},
    {"round", 1, Floats, 1},
    {"sqrt", 1, Floats, 6},
    {"exp", 1, Floats, 6},
    {"log", 1, Floats, 16},
    {"sin", 1, Floats, 24},
    {"cos", 1, Floats, 24},
    {"tanh", 1, Floats, 12},
    {"erf", 1, Floats, 16},
    {"sigmoid", 1, Floats, 10},
    {"add", 2, Numbers, 1},
    {"sub", 2, Numbers, 1},
    {"mul", 2, Numbers, 1},
    {"div", 2, Numbers, 6},
    {"rem", 2, Numbers, 24},
    {"pow", 2, Floats, 40},
    {"min", 2, Numbers, 1},
    {"max", 2, Numbers, 1},
    {"equal", 2, Any, 1},
    {"less", 2, Numbers, 1},
    {"less_equal", 2, Numbers, 1},
    {"not", 1, Bools, 1},
    {"and", 2, Bools, 1},
    {"or", 2, Bools, 1},
    {"xor", 2, Bools, 1},
    {"select", 3, Any, 1},
    {"tan", 1, Floats, 32},
    {"asin", 1, Floats, 32},
    {"acos", 1, Floats, 32},
    {"atan", 1, Floats, 32},
    {"sinh", 1, Floats, 32},
    {"cosh", 1, Floats, 32},
    {"asinh", 1, Floats, 32},
    {"acosh", 1, Floats, 32},
    {"atanh", 1, Floats, 32},
    {"expm1", 1, Floats, 16},
    {"log1p", 1, Floats, 24},
    {"bit_and", 2, Integers, 1},
    {"bit_or", 2, Integers, 1},
    {"bit_xor", 2, Integers, 1},
    {"shift_left", 2, Integers, 2},
    {"shift_right", 2, Integers, 2},
    {"bitcast", 1, Any, 1},
});
static_assert(kOpcodes.size() == static_cast<size_t>(Opcode::Bitcast) + 1);

Scalar truth(bool value) { return int64_t{value ? 1 : 0}; }

Scalar apply_to_floats(Opcode opcode, double a, double b) {
  using enum Opcode;
  switch (opcode) {
    case Neg: return -a;
    case Abs: return std::abs(a);
    case Floor: return std::floor(a);
    case Ceil: return std::ceil(a);
    case Round: return std::nearbyint(a);
    case Sqrt: return std::sqrt(a);
    case Exp: return std::exp(a);
    case Log: return std::log(a);
    case Sin: return std::sin(a);
    case Cos: return std::cos(a);
    case Tanh: return std::tanh(a);
    case Erf: return std::erf(a);
    case Sigmoid: return 1 / (1 + std::exp(-a));
    case Tan: return std::tan(a);
    case Asin: return std::asin(a);
    case Acos: return std::acos(a);
    case Atan: return std::atan(a);
    case Sinh: return std::sinh(a);
    case Cosh: return std::cosh(a);
    case Asinh: return std::asinh(a);
    case Acosh: return std::acosh(a);
    case Atanh: return std::atanh(a);
    case Expm1: return std::expm1(a);
    case Log1p: return std::log1p(a);
    case Add: return a + b;
    case Sub: return a - b;
    case Mul: return a * b;
    case Div: return a / b;
    case Rem: return std::fmod(a, b);
    case Pow: return std::pow(a, b);
    case Min: return a < b || std::isnan(a) ? a : b;
    case Max: return a > b || std::isnan(a) ? a : b;
    case Equal: return truth(a == b);
    case Less: return truth(a < b);
    case LessEqual: return truth(a <= b);
    default: return a;
  }
}

template <class Int>
Scalar apply_to_integers(Opcode opcode, Int a, Int b) {
  using enum Opcode;
  const auto x = static_cast<uint64_t>(a);  // Unsigned arithmetic wraps.
  const auto y = static_cast<uint64_t>(b);
  const auto bits = [](auto value) -> Scalar { return static_cast<int64_t>(value); };
  const bool by_minus_one = std::is_signed_v<Int> && y == ~uint64_t{0};
  switch (opcode) {
    case Neg: return bits(-x);
    case Abs: return bits(a > 0 ? x : -x);
    case Add: return bits(x + y);
    case Sub: return bits(x - y);
    case Mul: return bits(x * y);
    case Div: return by_minus_one ? bits(-x) : bits(b == 0 ? 0 : a / b);
    case Rem: return bits(b == 0 || by_minus_one ? 0 : a % b);
    case Min: return bits(std::min(a, b));
    case Max: return bits(std::max(a, b));
    case Equal: return truth(a == b);
    case Less: return truth(a < b);
    case LessEqual: return truth(a <= b);
    case Not: return truth(a == 0);
    case And:
    case BitAnd: return bits(x & y);
    case Or:
    case BitOr: return bits(x | y);
    case Xor:
    case BitXor: return bits(x ^ y);
    case ShiftLeft: return bits(y < 64 ? x << y : 0);
    case ShiftRight: return bits(y < 64 ? a >> y : a >> 63 >> 1);
    default: return bits(a);
  }
}

}  // namespace

const OpcodeInfo& info(Opcode opcode) {
  const auto index = static_cast<size_t>(opcode);
  if (index >= kOpcodes.size()) fail(Fault::Unsupported, "unknown scalar operation {}", index);
  return kOpcodes[index];
}

Scalar apply_opcode(Opcode opcode, DType operand_type, std::span<const Scalar> operands) {
  if (opcode == Opcode::Select) return as_double(operands[0]) != 0 ? operands[1] : operands[2];
  if (is_float(operand_type)) {
    return apply_to_floats(opcode, as_double(operands.front()), as_double(operands.back()));
  }
  const int64_t a = std::get<int64_t>(operands.front());
  const int64_t b = std::get<int64_t>(operands.back());
  if (is_signed_integer(operand_type)) return apply_to_integers(opcode, a, b);
  return apply_to_integers(opcode, static_cast<uint64_t>(a), static_cast<uint64_t>(b));
}

Scalar identity_of(Opcode opcode, DType type) {
  if (opcode == Opcode::Min) return highest_of(type);
  if (opcode == Opcode::Max) return lowest_of(type);
  return convert(int64_t{opcode == Opcode::Mul ? 1 : 0}, type);
}

}  // namespace ingot::ir
