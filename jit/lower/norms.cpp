#include "jit/lower/operations.h"

#include "ir/vocabulary/ops.h"

namespace ingot::jit {
namespace {

/// The most elements that one block keeps in registers with room to spare.
constexpr int64_t kLargestGroup = 24 << 10;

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

/// `x` is [..., groups, channels, pixels...]. A block for each group would leave SMs idle, and
/// touch a few bytes of each pixel. So each line of each channel is summed apart, those sums are
/// joined, and a map applies them. Squares are taken about a group's first element, so that they do
/// not cancel.
Value standardize_in_steps(Value x, int64_t channels, double epsilon) {
  const auto merged = [&](Value y) {
    const Value full = broadcast_to(
        y, concatenated(part(x->shape, 0, channels + 1), part(y->shape, channels + 1, y->rank())));
    Shape shape = full->shape;
    shape[channels - 1] = shape[channels - 1] * shape[channels];
    shape.erase(shape.begin() + channels);
    return reshape(full, shape);
  };
  const auto stacked = [](Value a, Value b) {
    return concat({unsqueeze(a, 0), unsqueeze(b, 0)}, 0);
  };
  const auto layer = [](Value stack, int64_t i) {
    return reshape(slice(stack, 0, i, 1), part(stack->shape, 1, stack->rank()));
  };

  Value first = x;
  for (int64_t axis = channels; axis < x->rank(); ++axis) first = slice(first, axis, 0, 1);
  first = widened(first);
  const Value wide = widened(merged(x));
  const Value shifted = wide - merged(first);
  const Value lines = mean(stacked(shifted, shifted * shifted), {wide->rank()});
  const Shape apart = concatenated(concatenated({2}, part(x->shape, 0, x->rank() - 1)), {1});
  const Value moments = mean(reshape(lines, apart), count_up(channels + 1, x->rank() + 1));

  const Value offset = layer(moments, 0);
  const Value variance = maximum(layer(moments, 1) - offset * offset, scalar_like(offset, 0));
  const Value terms =
      copy(stacked(merged(first + offset), 1 / unary(Opcode::Sqrt, merged(variance) + epsilon)));
  return cast((wide - layer(terms, 0)) * layer(terms, 1), x->type);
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

/// `x` as [..., groups, channels, pixels...], if this is a group or an instance norm too large for
/// a block's registers.
Value as_large_groups(Value x, const Normalize& op) {
  const int64_t first = op.axes.empty() ? 0 : op.axes[0];
  const Sym size = product(part(x->shape, first, x->rank()));
  if (op.norm != Norm::Standard || !is_16_bit_float(x->type) || first == 0 ||
      op.axes != count_up(first, x->rank()) || size.range().low <= kLargestGroup)
    return {};
  const Value rows = reshape(x, concatenated(part(x->shape, 0, first), {size}));
  if (const Value apart = rows->is<Reshape>() ? with_axes_apart(rows) : Value()) return apart;
  return first > 1 ? unsqueeze(rows, first) : Value();
}

bool has_few_long_rows(Value x, const Normalize& op, const codegen::Target& target) {
  constexpr int64_t kLongRow = 64 << 10;
  Shape rows = x->shape;
  for (const int64_t axis : op.axes) rows[axis] = 1;
  return target.is_gpu() && product(rows).range().high <= target.portable().processors / 2 &&
         product(permuted(x->shape, op.axes)).range().low >= kLongRow;
}

}  // namespace

Value lower_norm(Value x, const Normalize& op, const codegen::Target& target) {
  if (const Value groups = target.is_gpu() ? as_large_groups(x, op) : Value())
    return reshape(standardize_in_steps(groups, op.axes[0], op.epsilon), x->shape);
  if (op.norm != Norm::LogSoftmax && has_few_long_rows(x, op, target))
    return normalize_in_steps(x, op);
  const int64_t axis = last_axis(x);
  const Value apart = x->is<Reshape>() && op.axes == Ints{axis} ? with_axes_apart(x) : Value();
  if (!apart) return {};
  return reshape(normalize(op.norm, apart, count_up(axis, apart->rank()), op.epsilon), x->shape);
}

}  // namespace ingot::jit
