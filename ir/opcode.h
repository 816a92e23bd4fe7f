// The scalar operations that elementwise nodes and kernels are made of.
#pragma once

#include "ir/dtype.h"

namespace ingot::ir {

/// Stored in engines: add to the end. Operands share one type, but for Select's condition.
enum class Opcode : uint8_t {
  Copy,  ///< Like no operation at all, except that the planner gives its result a buffer.
  Cast,
  Neg,
  Abs,
  Floor,
  Ceil,
  Round,  ///< Halves go to the even neighbour.
  Sqrt,
  Exp,
  Log,
  Sin,
  Cos,
  Tanh,
  Erf,
  Sigmoid,
  Add,
  Sub,
  Mul,
  Div,  ///< Integers round toward zero, and give zero when divided by it.
  Rem,  ///< Has the sign of the dividend.
  Pow,
  Min,  ///< Propagates NaN, as does Max.
  Max,
  Equal,
  Less,
  LessEqual,
  Not,
  And,
  Or,
  Xor,
  Select,
  Tan,
  Asin,
  Acos,
  Atan,
  Sinh,
  Cosh,
  Asinh,
  Acosh,
  Atanh,
  Expm1,  ///< exp(x) - 1
  Log1p,  ///< log(1 + x)
  BitAnd,
  BitOr,
  BitXor,
  ShiftLeft,   ///< By a distance that is negative, or the type's width or more, gives zero.
  ShiftRight,  ///< Fills with the sign, and at such a distance leaves nothing else.
  Bitcast,     ///< To another type of the same size.
};

enum class Domain : uint8_t { Any, Numbers, Floats, Integers, Bools };

struct OpcodeInfo {
  std::string_view name;
  int arity;
  Domain domain;
  int cost;  ///< Roughly, in additions.
};

const OpcodeInfo& info(Opcode opcode);
inline std::string_view to_string(Opcode opcode) { return info(opcode).name; }

inline bool is_comparison(Opcode opcode) {
  return opcode == Opcode::Equal || opcode == Opcode::Less || opcode == Opcode::LessEqual;
}

/// The definition of each opcode. The result is not yet rounded to its type.
Scalar apply_opcode(Opcode opcode, DType operand_type, std::span<const Scalar> operands);

/// The value that a reduction with Add, Mul, Min or Max starts from.
Scalar identity_of(Opcode opcode, DType type);

}  // namespace ingot::ir
