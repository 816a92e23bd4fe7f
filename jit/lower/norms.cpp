#include "jit/lower/operations.h"

#include "ir/vocabulary/ops.h"

namespace ingot::jit {
namespace {

/// The most elements that one block keeps in registers with room to spare.
constexpr int64_t kLargestGroup = 24 << 10;
constexpr int64_t kManyElements = 1 << 20;

/// Exporters write group norm over [N, groups, everything else]. With the dimensions apart again,
/// a kernel can walk them in the order that they lie in memory.
Value with_axes_apart(Value x) {
  const Value source = x->inputs[0];
  Shape inner;
  Sym rest = x->dim(-1);
  for (int64_t i = last_axis(source); i > 0; --i) {
    const std::optional<Sym> quotient = divide_exactly(rest, source->dim(i));
    if (!quotient) break;
    inner.insert(inner.begin(), source->dim(i));
    rest = *quotient;
  }
  if (inner.empty() || (rest == 1 && inner.size() == 1)) return {};
  return reshape(x, concatenated(concatenated(part(x->shape, 0, last_axis(x)), {rest}), inner));
}

/// Its reductions apart, since only a kernel of one pass can spread a row over many blocks.
Value normalize_in_steps(Value x, const Normalize& op) {
  const Value wide = widened(x);
  if (op.norm == Norm::Softmax) {
    const Value weights = unary(Opcode::Exp, wide - reduce(Opcode::Max, wide, op.axes));
    return cast(weights * (1 / reduce(Opcode::Add, weights, op.axes)), x->type);
  }
  const Value centered = op.norm == Norm::Rms ? wide : wide - mean(wide, op.axes);
  const Value variance = mean(centered * centered, op.axes);
  return cast(centered * (1 / unary(Opcode::Sqrt, variance + op.epsilon)), x->type);
}

/// `x` as [..., groups, channels, pixels...], if this is a group or an instance norm that may be
/// too large for a block's registers. So too if it has many elements, and a block would use only a
/// few bytes of each sector that it fetches.
Value as_large_groups(Value x, const Normalize& op) {
  const int64_t first = op.axes.empty() ? 0 : op.axes[0];
  const Sym size = product(part(x->shape, first, x->rank()));
  if (op.norm != Norm::Standard || x->type == DType::Float64 || first == 0 ||
      op.axes != count_up(first, x->rank()) || size == 0)
    return {};
  const Value rows = reshape(x, concatenated(part(x->shape, 0, first), {size}));
  const Value apart = rows->is<Reshape>() ? with_axes_apart(rows) : Value();
  if (size.range().high > kLargestGroup)
    return apart || first == 1 ? apart : unsqueeze(rows, first);
  const bool is_thin = apart && apart->rank() > first + 2 && apart->dim(first).range().high <= 4 &&
                       size.range().low >= kLargestGroup / 8 &&
                       product(x->shape).range().low >= kManyElements;
  return is_thin ? apart : Value();
}

bool has_few_long_rows(Value x, const Normalize& op, const codegen::Target& target) {
  constexpr int64_t kLongRow = 64 << 10;
  Shape rows = x->shape;
  for (const int64_t axis : op.axes) rows[axis] = 1;
  return target.is_gpu() && product(rows).range().high <= target.portable().processors / 2 &&
         product(permuted(x->shape, op.axes)).range().low >= kLongRow;
}

}  // namespace

Value lower_norm(Value x, const Normalize& op, const codegen::Target& target, Layouts& layouts) {
  if (const Value groups = target.is_gpu() ? as_large_groups(x, op) : Value())
    return reshape(standardize_in_steps(groups, op.axes[0], op.epsilon, layouts), x->shape);
  if (op.norm != Norm::LogSoftmax && has_few_long_rows(x, op, target))
    return normalize_in_steps(x, op);
  const int64_t axis = last_axis(x);
  const Value apart = x->is<Reshape>() && op.axes == Ints{axis} ? with_axes_apart(x) : Value();
  if (!apart) return {};
  return reshape(normalize(op.norm, apart, count_up(axis, apart->rank()), op.epsilon), x->shape);
}

}  // namespace ingot::jit
