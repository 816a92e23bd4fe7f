#include "codegen/cpu/arithmetic.h"

#include "support/error.h"

namespace ingot::codegen::cpu {
namespace {

using enum Opcode;

/// Calls the C library for each lane.
Value call_library(Function& f, const std::string& name, const Value& x) {
  if (x.width == 1) return f.call(name, x, {x});
  Value result{"poison", x.element, x.width};
  for (int lane = 0; lane < x.width; ++lane) {
    const Value y =
        call_library(f, name, f.emit(x.element, 1, "extractelement {}, i64 {}", x, lane));
    result = f.emit(x.element, x.width, "insertelement {}, {}, i64 {}", result, y, lane);
  }
  return result;
}

Value apply_to_floats(Function& f, Opcode opcode, DType type, const Value& a, const Value& b) {
  const bool is_double = type == DType::Float64;
  const auto pick = [&](std::string_view comparison) {
    const Value wins = f.compare(comparison, a, b);
    return f.select(f.binary("or", wins, f.compare("fcmp uno", a, a)), a, b);
  };
  switch (opcode) {
    case Neg: return f.emit(a.element, a.width, "fneg {}", a);
    case Abs: return f.intrinsic("fabs", {a});
    case Round: return f.intrinsic("roundeven", {a});
    case Exp: return is_double ? f.intrinsic("exp", {a}) : polynomial_exp(f, a);
    case Tanh: return is_double ? call_library(f, "tanh", a) : polynomial_tanh(f, a);
    case Erf: return is_double ? call_library(f, "erf", a) : polynomial_erf(f, a);
    case Tan:
    case Asin:
    case Acos:
    case Atan:
    case Sinh:
    case Cosh:
    case Asinh:
    case Acosh:
    case Atanh:
    case Expm1:
    case Log1p: return call_library(f, fmt::format("{}{}", opcode, is_double ? "" : "f"), a);
    case Sigmoid: {
      const Value one = literal(1.0, type);
      return f.binary("fdiv", one,
                      f.binary("fadd", one, apply(f, Exp, type, {apply(f, Neg, type, {a})})));
    }
    case Add:
    case Sub:
    case Mul: return f.binary(fmt::format("f{} contract", opcode), a, b);
    case Div:
    case Rem: return f.binary(fmt::format("f{}", opcode), a, b);
    case Pow: return f.intrinsic("pow", {a, b});
    case Min: return pick("fcmp olt");
    case Max: return pick("fcmp ogt");
    case Equal: return f.compare("fcmp oeq", a, b);
    case Less: return f.compare("fcmp olt", a, b);
    case LessEqual: return f.compare("fcmp ole", a, b);
    default: return f.intrinsic(to_string(opcode), {a});
  }
}

/// The processor traps on a divisor of zero, and on the lowest number over -1.
Value divide(Function& f, Opcode opcode, DType type, const Value& a, const Value& b) {
  const bool is_signed = is_signed_integer(type);
  const auto number = [&](int64_t value) { return integer(value, a.element); };
  const Value by_zero = f.compare("icmp eq", b, number(0));
  const Value by_minus_one = is_signed ? f.compare("icmp eq", b, number(-1)) : integer(0, "i1");
  const Value divisor = f.select(f.binary("or", by_zero, by_minus_one), number(1), b);
  Value result = f.binary(fmt::format("{}{}", is_signed ? "s" : "u", opcode), a, divisor);
  if (opcode == Rem) return result;
  return f.select(by_zero, number(0),
                  f.select(by_minus_one, f.binary("sub", number(0), a), result));
}

/// LLVM leaves a shift by the type's width or more undefined.
Value shift(Function& f, Opcode opcode, DType type, const Value& x, const Value& distance) {
  const Value last_bit = integer(8 * size_of(type) - 1, x.element);
  const Value limited = f.intrinsic("umin", {distance, last_bit});
  if (opcode == ShiftRight && is_signed_integer(type)) return f.binary("ashr", x, limited);
  return f.select(f.compare("icmp ule", distance, last_bit),
                  f.binary(opcode == ShiftLeft ? "shl" : "lshr", x, limited),
                  integer(0, x.element));
}

Value apply_to_integers(Function& f, Opcode opcode, DType type, const Value& a, const Value& b) {
  const char* sign = is_signed_integer(type) ? "s" : "u";
  switch (opcode) {
    case Neg: return f.binary("sub", integer(0, a.element), a);
    case Abs:
      return is_signed_integer(type) ? apply(f, Max, type, {a, apply(f, Neg, type, {a})}) : a;
    case Div:
    case Rem: return divide(f, opcode, type, a, b);
    case Min:
    case Max: return f.intrinsic(fmt::format("{}{}", sign, opcode), {a, b});
    case Equal: return f.compare("icmp eq", a, b);
    case Less: return f.compare(fmt::format("icmp {}lt", sign), a, b);
    case LessEqual: return f.compare(fmt::format("icmp {}le", sign), a, b);
    case Not: return f.binary("xor", a, integer(1, "i1"));
    case BitAnd: return f.binary("and", a, b);
    case BitOr: return f.binary("or", a, b);
    case BitXor: return f.binary("xor", a, b);
    case ShiftLeft:
    case ShiftRight: return shift(f, opcode, type, a, b);
    default: return f.binary(to_string(opcode), a, b);
  }
}

int64_t bits_of(DType type) { return type == DType::Bool ? 1 : 8 * size_of(arithmetic_type(type)); }

}  // namespace

Value apply(Function& function, Opcode opcode, DType type, const std::vector<Value>& operands) {
  if (opcode == Copy) return operands[0];
  if (opcode == Select) return function.select(operands[0], operands[1], operands[2]);
  return (is_float(type) ? apply_to_floats : apply_to_integers)(function, opcode, type,
                                                                operands.front(), operands.back());
}

Value cast(Function& f, const Value& x, DType from, DType to) {
  if (is_16_bit_float(to)) return widen(f, narrow(f, cast(f, x, from, DType::Float32), to), to);
  if (to == DType::Bool)
    return f.compare(is_float(from) ? "fcmp une" : "icmp ne", x, literal(0.0, from));
  if (is_float(from) && !is_float(to)) {
    const Value whole{"", "i64", x.width};
    const std::string name = fmt::format("llvm.fpto{}i.sat.{}.{}", to == DType::UInt64 ? "u" : "s",
                                         Function::mangled(whole), Function::mangled(x));
    return cast(f, f.call(name, whole, {x}), DType::Int64, to);
  }
  const std::string element = register_type(to);
  if (is_float(to) && !is_float(from))
    return f.convert(is_signed_integer(from) ? "sitofp" : "uitofp", x, element);
  if (bits_of(to) == bits_of(from)) return x;
  if (bits_of(to) < bits_of(from)) return f.convert(is_float(to) ? "fptrunc" : "trunc", x, element);
  if (is_float(to)) return f.convert("fpext", x, element);
  return f.convert(is_signed_integer(from) ? "sext" : "zext", x, element);
}

std::string memory_type(DType type) {
  return type == DType::Bool || is_16_bit_float(type) ? fmt::format("i{}", 8 * size_of(type))
                                                      : register_type(type);
}

Value widen(Function& f, const Value& stored, DType type) {
  switch (type) {
    case DType::Bool: return f.compare("icmp ne", stored, integer(0, "i8"));
    case DType::Float16: return f.convert("fpext", f.convert("bitcast", stored, "half"), "float");
    case DType::BFloat16:
      return f.convert("bitcast",
                       f.binary("shl", f.convert("zext", stored, "i32"), integer(16, "i32")),
                       "float");
    default: return stored;
  }
}

Value narrow(Function& f, const Value& x, DType type) {
  if (type == DType::Bool) return f.convert("zext", x, "i8");
  if (type == DType::Float16) return f.convert("bitcast", f.convert("fptrunc", x, "half"), "i16");
  if (type != DType::BFloat16) return x;
  const auto word = [](int64_t value) { return integer(value, "i32"); };
  const Value bits = f.convert("bitcast", x, "i32");
  const Value is_odd = f.binary("and", f.binary("lshr", bits, word(16)), word(1));
  const Value rounded =
      f.binary("lshr", f.binary("add", f.binary("add", bits, is_odd), word(0x7FFF)), word(16));
  return f.convert("trunc", f.select(f.compare("fcmp uno", x, x), word(0x7FFF), rounded), "i16");
}

}  // namespace ingot::codegen::cpu
