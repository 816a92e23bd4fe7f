// What a kernel computes for one element: a DAG of scalar operations over symbolic indices.
// Values of 16-bit floating-point types are held in float32, and rounded only by a Cast or a store.
#pragma once

#include "ir/opcode.h"
#include "ir/sym.h"

namespace ingot::codegen {

using ir::as_double;
using ir::DType;
using ir::Opcode;
using ir::Sym;
using ir::Syms;

struct Constant {
  ir::Scalar value;
};

/// A Sym as a value: an int64, or a bool if it is a condition.
struct Index {
  Sym value;
};

/// An element of one of the kernel's buffers. Where `guard` is 0 there is none: a load gives zero.
struct Address {
  int buffer = 0;
  Sym offset;
  Sym guard = 1;
};

struct Apply {
  Opcode opcode = Opcode::Copy;
};

/// What a kernel writes to its fault word when a check fails. Each of its checks has a number of
/// its own, from 1.
using FaultNumber = int;

/// Makes its first operand, which comes from data, the value of the index variable `name`.
/// Negative values count from the end. One out of range reports the fault, and becomes `extent`.
struct Position {
  std::string name;
  Sym extent;
  Sym guard;
  FaultNumber fault = 0;
};

/// Combines its operand over all the inner loops of a LoopNest, or see MatrixProduct.
struct Reduction {
  Opcode combiner = Opcode::Add;
};

/// Its operand, which several passes over the inner loops read: worth holding in registers.
struct Kept {};

/// The result of a hand-written main loop.
struct Accumulator {
  int part = 0;
};

struct ExprNode;
using Expr = std::shared_ptr<const ExprNode>;
using Exprs = std::vector<Expr>;

struct ExprNode {
  using Kind =
      std::variant<Constant, Index, Address, Apply, Position, Reduction, Kept, Accumulator>;

  Kind kind;
  DType type = DType::Float32;
  Exprs operands;  ///< They end with the Positions that the node's own Syms use.
  Digest digest;

  template <class T>
  [[nodiscard]] const T* as() const {
    return std::get_if<T>(&kind);
  }
};

Expr make_expr(ExprNode::Kind kind, DType type, Exprs operands = {});
Expr constant(const ir::Scalar& value, DType type);
Expr compute(Opcode opcode, Exprs operands);
Expr cast(const Expr& x, DType type);

/// The least number that rounds to infinity in a 16-bit floating-point type.
constexpr double overflow_threshold(DType type) {
  return type == DType::Float16 ? 0x1.FFEp15 : 0x1.FFp127;
}

Syms syms_of(const ExprNode::Kind& kind);

/// Every node under `roots`, once, each after its operands.
Exprs post_order(const Exprs& roots);

}  // namespace ingot::codegen
