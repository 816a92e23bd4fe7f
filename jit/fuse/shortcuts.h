// Cheaper forms of the expressions that an Evaluator makes.
#pragma once

#include "codegen/spec/expr.h"

namespace ingot::jit {

/// The Sym that the integer `expr` is, if it does not come from data.
std::optional<ir::Sym> as_sym(const codegen::Expr& expr);
/// The same for an operation on such. So positions that a model works out from a range, as it does
/// for windows, need no check.
std::optional<ir::Sym> as_sym(ir::Opcode opcode, const codegen::Exprs& operands);

/// For a constant divisor, and a result that ends in float16: the reciprocal has 13 bits more.
codegen::Expr times_reciprocal(const codegen::Expr& x, const codegen::Expr& divisor);

/// Activations are spelled in float32, and then rounded to `type`. A factor of such a product needs
/// no more bits than the product keeps, so it may be computed as quickly as if it had that type.
codegen::Expr with_quick_factors(const codegen::Expr& x, ir::DType type, int depth = 4);

}  // namespace ingot::jit
