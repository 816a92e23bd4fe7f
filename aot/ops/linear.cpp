// Products of matrices.
#include <cmath>

#include "aot/operators.h"

namespace ingot::aot {
namespace {

Value multiply(Call& call) {
  const Value a = call.input(0);
  const Value b = call.input(1);
  check(a->rank() > 0 && b->rank() > 0, "a scalar is not a matrix");
  const Value y =
      matmul(a->rank() == 1 ? unsqueeze(a, 0) : a, b->rank() == 1 ? unsqueeze(b, 1) : b);
  Shape shape = part(y->shape, 0, y->rank() - 2);
  if (a->rank() > 1) shape.push_back(y->dim(-2));
  if (b->rank() > 1) shape.push_back(y->dim(-1));
  return reshape(y, shape);
}

Value gemm(Call& call) {
  const auto operand = [&](size_t index, const std::string& flag) {
    const Value x = call.input(index);
    check(x->rank() == 2, "input {} must have two dimensions", index);
    return call.flag(flag) ? transposed(x) : x;
  };
  const auto scaled = [&](Value x, double factor) {
    if (factor == 1) return x;
    return cast(cast(x, is_float(x->type) ? arithmetic_type(x->type) : DType::Float64) * factor,
                x->type);
  };
  const Value a = operand(0, "transA");
  const Value y = scaled(matmul(a, operand(1, "transB")), call.real("alpha", 1));
  const double beta = call.real("beta", 1);
  const Value c = call.optional_input(2);
  return c && beta != 0 ? y + broadcast_to(scaled(c, beta), y->shape) : y;
}

/// [batch, length, heads * size] as [batch, heads, length, size].
Value split_heads(Value x, int64_t heads) {
  check(heads > 0, "the number of heads must be positive");
  return move_axis(reshape(x, {x->dim(0), x->dim(1), heads, x->dim(2) / heads}), 2, 1);
}

Value share_heads(Value x, const Sym& heads) {
  const Value repeated = broadcast_to(
      unsqueeze(x, 2), {x->dim(0), x->dim(1), heads / x->dim(1), x->dim(2), x->dim(3)});
  return reshape(repeated, {x->dim(0), heads, x->dim(2), x->dim(3)});
}

Value attention_bias(Call& call, Value q, Value k) {
  const Value hidden = scalar_like(q, -INFINITY);
  Value bias = call.optional_input(3);
  if (bias && bias->type == DType::Bool) bias = where(bias, scalar_like(q, 0), hidden);
  if (bias && bias->rank() > 0) {
    call.graph().require(equal(bias->dim(-1), k->dim(2)), "the mask covers {} of {} keys",
                         {bias->dim(-1), k->dim(2)});
  }
  if (!call.flag("is_causal")) return bias;
  const Shape scores{q->dim(2), k->dim(2)};
  const Value future = less(iota(call.graph(), scores, 0), iota(call.graph(), scores, 1));
  return where(future, hidden, bias ? cast(bias, q->type) : scalar_like(q, 0));
}

Value attend(Call& call) {
  const int64_t rank = call.input(0)->rank();
  const auto heads = [&](size_t index, const std::string& count) {
    const Value x = call.input(index);
    check(x->rank() == rank && (rank == 3 || rank == 4), "Q, K and V need 3 or 4 dimensions");
    call.ignore(count);
    return rank == 4 ? x : split_heads(x, call.attribute<int64_t>(count));
  };
  const Value q = heads(0, "q_num_heads");
  const Value k = share_heads(heads(1, "kv_num_heads"), q->dim(1));
  const Value v = share_heads(heads(2, "kv_num_heads"), q->dim(1));
  if (call.real("softcap", 0) != 0) fail(Fault::Unsupported, "softcap is not supported");
  if (!call.has("scale") && !q->dim(3).is_constant()) {
    fail(Fault::Unsupported, "heads of dynamic size need the attribute 'scale'");
  }
  call.ignore("softmax_precision");
  const double scale = call.real("scale", 1 / std::sqrt(q->dim(3).constant()));
  const Value y = attention(q, k, v, attention_bias(call, q, k), {scale, true});
  return rank == 4 ? y : reshape(move_axis(y, 1, 2), {y->dim(0), y->dim(2), y->dim(1) * y->dim(3)});
}

}  // namespace

Operators linear_operators() {
  return {{"Attention", attend}, {"Gemm", gemm}, {"MatMul", multiply}};
}

}  // namespace ingot::aot
