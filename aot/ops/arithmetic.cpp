#include <cmath>

#include "aot/operators.h"

namespace ingot::aot {
namespace {

using enum Opcode;

template <Opcode Code>
Value of_one(Call& call) {
  return unary(Code, call.input(0));
}

template <Opcode Code>
Value of_two(Call& call) {
  return elementwise(Code, {call.input(0), call.input(1)});
}

template <Opcode Code>
Value of_two_swapped(Call& call) {
  return elementwise(Code, {call.input(1), call.input(0)});
}

template <Opcode Code>
Value of_many(Call& call) {
  Value total;
  for (const Value x : call.inputs()) total = total ? elementwise(Code, {total, x}) : x;
  return total;
}

Value average(Call& call) {
  const Value sum = of_many<Add>(call);
  return sum / scalar_like(sum, static_cast<double>(call.inputs().size()));
}

Value identity(Call& call) { return call.any_input(0); }

Value reciprocal(Call& call) { return 1 / call.input(0); }

Value sign(Call& call) {
  const Value x = call.input(0);
  return where(less(scalar_like(x, 0), x), scalar_like(x, 1),
               where(is_negative(x), scalar_like(x, -1), x));
}

Value power(Call& call) {
  const Value x = call.input(0);
  const Value exponent = call.input(1);
  if (exponent->rank() <= x->rank() && uniform_value(exponent) == 3 &&
      product(exponent->shape) == 1) {
    return x * x * x;
  }
  if (is_float(x->type)) {
    const DType type = exponent->type == x->type ? x->type : arithmetic_type(x->type);
    return cast(elementwise(Pow, {cast(x, type), cast(exponent, type)}), x->type);
  }
  // A library's pow may miss a whole result by a last bit, which truncation would magnify.
  const Value real = elementwise(Pow, {cast(x, DType::Float64), cast(exponent, DType::Float64)});
  const Value whole = unary(Round, real);
  return cast(where(less(unary(Abs, real - whole), unary(Abs, whole) * 1e-14), whole, real),
              x->type);
}

Value modulo(Call& call) {
  const Value divisor = call.input(1);
  const Value rest = elementwise(Rem, {call.input(0), divisor});
  if (call.flag("fmod")) return rest;
  const Value signs_differ = elementwise(Xor, {is_negative(rest), is_negative(divisor)});
  const Value result = where(both(signs_differ, cast(rest, DType::Bool)), rest + divisor, rest);
  if (!is_float(rest->type)) return result;
  const Value zero = where(is_negative(divisor), scalar_like(rest, -0.0), scalar_like(rest, 0));
  return where(is_zero(rest), zero, result);
}

Value flip_bits(Call& call) {
  const Value x = call.input(0);
  return elementwise(BitXor, {x, filled(call.graph(), x->type, {}, int64_t{-1})});
}

Value shift_bits(Call& call) {
  check(call.has("direction"), "the attribute 'direction' is missing");
  const bool is_left = call.choice("direction", {"LEFT", "RIGHT"}) == "LEFT";
  return is_left ? of_two<ShiftLeft>(call) : of_two<ShiftRight>(call);
}

Value clip(Call& call) {
  Value x = call.input(0);
  const auto bound = [&](const std::string& name, size_t index) {
    if (call.opset() >= 11) return call.optional_input(index);
    return call.has(name) ? scalar_like(x, call.attribute<double>(name)) : Value();
  };
  if (const Value low = bound("min", 1)) x = maximum(x, reshape(low, {}));
  if (const Value high = bound("max", 2)) x = minimum(x, reshape(high, {}));
  return x;
}

Value choose(Call& call) { return where(call.input(0), call.input(1), call.input(2)); }

Value test_nan(Call& call) { return is_nan(call.input(0)); }

Value test_infinity(Call& call) {
  const Value x = call.input(0);
  const auto detect = [&](const std::string& name, double value) {
    return equal(x, scalar_like(x, call.flag(name, true) ? value : NAN));
  };
  const Value negative = detect("detect_negative", -INFINITY);
  return elementwise(Or, {negative, detect("detect_positive", INFINITY)});
}

}  // namespace

Operators arithmetic_operators() {
  return {
      {"Abs", of_one<Abs>},
      {"Acos", of_one<Acos>},
      {"Acosh", of_one<Acosh>},
      {"Add", of_two<Add>},
      {"And", of_two<And>},
      {"Asin", of_one<Asin>},
      {"Asinh", of_one<Asinh>},
      {"Atan", of_one<Atan>},
      {"Atanh", of_one<Atanh>},
      {"BitShift", shift_bits},
      {"BitwiseAnd", of_two<BitAnd>},
      {"BitwiseNot", flip_bits},
      {"BitwiseOr", of_two<BitOr>},
      {"BitwiseXor", of_two<BitXor>},
      {"Ceil", of_one<Ceil>},
      {"Clip", clip},
      {"Cos", of_one<Cos>},
      {"Cosh", of_one<Cosh>},
      {"Div", of_two<Div>},
      {"Equal", of_two<Equal>},
      {"Erf", of_one<Erf>},
      {"Exp", of_one<Exp>},
      {"Expm1", of_one<Expm1>},
      {"Floor", of_one<Floor>},
      {"Greater", of_two_swapped<Less>},
      {"GreaterOrEqual", of_two_swapped<LessEqual>},
      {"Identity", identity},
      {"IsInf", test_infinity},
      {"IsNaN", test_nan},
      {"Less", of_two<Less>},
      {"LessOrEqual", of_two<LessEqual>},
      {"Log", of_one<Log>},
      {"Log1p", of_one<Log1p>},
      {"Max", of_many<Max>},
      {"Mean", average},
      {"Min", of_many<Min>},
      {"Mod", modulo},
      {"Mul", of_two<Mul>},
      {"Neg", of_one<Neg>},
      {"Not", of_one<Not>},
      {"Or", of_two<Or>},
      {"Pow", power},
      {"Reciprocal", reciprocal},
      {"Round", of_one<Round>},
      {"Sigmoid", of_one<Sigmoid>},
      {"Sign", sign},
      {"Sin", of_one<Sin>},
      {"Sinh", of_one<Sinh>},
      {"Sqrt", of_one<Sqrt>},
      {"Sub", of_two<Sub>},
      {"Sum", of_many<Add>},
      {"Tan", of_one<Tan>},
      {"Tanh", of_one<Tanh>},
      {"Where", choose},
      {"Xor", of_two<Xor>},
  };
}

}  // namespace ingot::aot
