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

/// The element that lies so many quarters along each axis from `axis` on, or zero if there is none.
Value element_at(Value x, int64_t axis, int64_t quarters) {
  for (; axis < x->rank(); ++axis) {
    const Sym place = x->dim(axis) * quarters / 4;
    Syms before(x->rank(), 0);
    Syms after(x->rank(), 0);
    before[axis] = -place;
    after[axis] = place + 1 - x->dim(axis);
    x = x->dim(axis).range().low > 0 ? slice(x, axis, place, 1)
                                     : pad(x, before, after, scalar_like(x, 0));
  }
  return x;
}

/// The median of three elements, which is no lone outlier.
Value typical_element(Value x, int64_t axis) {
  const Value a = element_at(x, axis, 1);
  const Value b = element_at(x, axis, 2);
  return maximum(minimum(a, b), minimum(maximum(a, b), element_at(x, axis, 3)));
}

/// `x` is [..., groups, channels, pixels...]. A block for each group would leave SMs idle, and
/// touch a few bytes of each pixel. So each line of each channel is summed apart, those sums are
/// joined, and a map applies them. Squares are taken about a pivot, so that they do not cancel. A
/// typical element is near enough for 16 bits, and float32 takes one more pass for the mean.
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

  // Its argument is merged, and may be a stack.
  const auto means_of_groups = [&](Value y) {
    const int64_t added = y->rank() + 1 - x->rank();
    const Shape apart =
        concatenated(part(y->shape, 0, added), concatenated(part(x->shape, 0, last_axis(x)), {1}));
    return mean(reshape(mean(y, {last_axis(y)}), apart),
                count_up(channels + added, x->rank() + added));
  };

  const Value wide = widened(merged(x));
  const bool is_narrow = is_16_bit_float(x->type);
  const Value pivot = is_narrow ? widened(typical_element(x, channels)) : means_of_groups(wide);
  const Value shifted = wide - (is_narrow ? copy(merged(pivot)) : merged(pivot));
  const Value moments = means_of_groups(stacked(shifted, shifted * shifted));

  const Value offset = layer(moments, 0);
  const Value variance = maximum(layer(moments, 1) - offset * offset, scalar_like(offset, 0));
  const Value terms = copy(stacked(merged(is_narrow ? pivot + offset : offset),
                                   1 / unary(Opcode::Sqrt, merged(variance) + epsilon)));
  return cast(((is_narrow ? wide : shifted) - layer(terms, 0)) * layer(terms, 1), x->type);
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
