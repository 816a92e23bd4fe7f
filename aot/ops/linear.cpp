// Products of matrices.
#include "aot/operators.h"
#include "ir/vocabulary/flow.h"

namespace ingot::aot {
namespace {

Value multiply(Call& call) { return multiply_like_numpy(call.input(0), call.input(1)); }

Value gemm(Call& call) {
  const auto operand = [&](size_t index, const std::string& flag) {
    const Value x = call.input(index);
    check(x->rank() == 2 || (index == 0 && call.opset() >= 29), "input {} must have two dimensions",
          index);
    return call.flag(flag) && x->rank() > 1 ? transposed(x) : x;
  };
  const auto scaled = [&](Value x, double factor) {
    if (factor == 1) return x;
    return cast(cast(x, is_float(x->type) ? arithmetic_type(x->type) : DType::Float64) * factor,
                x->type);
  };
  const Value a = operand(0, "transA");
  const Value y = scaled(multiply_like_numpy(a, operand(1, "transB")), call.real("alpha", 1));
  const double beta = call.real("beta", 1);
  const Value c = call.optional_input(2);
  return c && beta != 0 ? y + broadcast_to(scaled(c, beta), y->shape) : y;
}

/// Each choice is a product with a vector, which reads only the matrix that was chosen.
Value multiply_by_chosen(Call& call) {
  const Value x = call.input(0);
  const Value weights = call.input(1);
  const Value choices = call.input(2);
  check(x->rank() == 2 && weights->rank() == 3 && choices->rank() == 2,
        "it needs rows, a stack of matrices, and a row of choices for each row");
  const Value taken = take(weights, 0, choices);
  const Value chosen = call.flag("transB") ? transposed(taken) : taken;
  const Value y = without_axes(matmul(with_axes_as(x, 1, 0, {1, 1}), chosen), {2});
  return call.optional_input(3) ? y + take(call.input(3), 0, choices) : y;
}

/// A step of Gaussian elimination, with the largest pivot. It carries the matrices, which lose a
/// row and a column, and the products of their pivots.
Trip eliminate(const Sym& /*step*/, const Values& carried) {
  Value a = carried[0];
  const int64_t rows = a->rank() - 2;
  const int64_t columns = a->rank() - 1;
  const auto first = [](Value x, int64_t axis) { return slice(x, axis, 0, 1); };
  const auto rest = [](Value x, int64_t axis) { return slice(x, axis, 1, x->dim(axis) - 1); };
  const Value sizes = unary(Opcode::Abs, first(a, columns));
  const Value best = first_true(find_extremes(Opcode::Max, sizes, {rows}), rows);
  const Value row = iota(*a->graph, a->shape, rows);
  a = take_along(a, rows,
                 where(is_zero(row), best, or_zero(unary(Opcode::Not, equal(row, best)), row)));
  const Value pivot = first(first(a, rows), columns);
  const Value factors = rest(first(a, columns), rows) / where(is_zero(pivot), pivot + 1, pivot);
  return {{rest(rest(a, rows), columns) - factors * rest(first(a, rows), columns),
           carried[1] * where(is_zero(best), pivot, -pivot)}};
}

Value determinant(Call& call) {
  const Value a = widened(call.input(0));
  check(a->rank() >= 2 && is_float(a->type), "it needs matrices of reals");
  call.graph().require(equal(a->dim(-2), a->dim(-1)), "a matrix of {} by {} is not square",
                       {a->dim(-2), a->dim(-1)});
  const Shape batch = part(a->shape, 0, a->rank() - 2);
  const Value ones = filled(call.graph(), a->type, concatenated(batch, {1, 1}), 1.0);
  const Value result = count_through(call.graph(), a->dim(-1), {a, ones}, eliminate)[1];
  return cast(reshape(result, batch), call.input(0)->type);
}

}  // namespace

Operators linear_operators() {
  return {
      {"Det", determinant},
      {"Gemm", gemm},
      {"GroupedMatMul", multiply_by_chosen},
      {"MatMul", multiply},
  };
}

}  // namespace ingot::aot
