#include "jit/lower/operations.h"

#include <numeric>

#include "codegen/spec/kernel.h"
#include "ir/vocabulary/idioms.h"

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

Value stacked(Value a, Value b) { return concat({unsqueeze(a, 0), unsqueeze(b, 0)}, 0); }

Value layer(Value stack, int64_t i) {
  return reshape(slice(stack, 0, i, 1), part(stack->shape, 1, stack->rank()));
}

/// The shape [..., groups, channels, pixels...]. Kernels walk it with the groups' channels merged.
struct Groups {
  Shape shape;
  int64_t channels;

  /// `y` may have one channel in each group.
  [[nodiscard]] Value merged(Value y) const {
    const Value full = broadcast_to(
        y, concatenated(part(shape, 0, channels + 1), part(y->shape, channels + 1, y->rank())));
    return with_axes_as(full, channels - 1, 2, {shape[channels - 1] * shape[channels]});
  }

  /// `y` is merged, and may be a stack.
  [[nodiscard]] Value means(Value y) const {
    const int64_t rank = std::ssize(shape);
    const int64_t added = y->rank() + 1 - rank;
    const Shape apart =
        concatenated(part(y->shape, 0, added), concatenated(part(shape, 0, rank - 1), {1}));
    return mean(reshape(mean(y, {last_axis(y)}), apart), count_up(channels + added, rank + added));
  }
};

/// Whether `x` is likely to be finished by a product that has a column for each of its channels.
bool leaves_product(Value x, const Sym& channels, int steps = 12) {
  if (x->is<MatMul>()) return x->rank() == 2 && x->dim(1) == channels;
  return steps > 0 && x->is<Elementwise, Reshape, Transpose>() &&
         std::ranges::any_of(x->inputs,
                             [&](Value y) { return leaves_product(y, channels, steps - 1); });
}

struct Moments {
  Value pivot;
  Value means;  ///< Of x − pivot and of its square in each group, stacked.
};

/// From sums over small blocks, which the product that makes `x` takes while it has them. Within a
/// block, cancelling squares lose less than rounding `x` did. Nothing if there is no such product.
std::optional<Moments> moments_from_blocks(Value x, const Groups& groups, Layouts& layouts) {
  const int64_t axis = groups.channels - 1;
  const Sym& channels = groups.shape[groups.channels];
  const int64_t columns = std::gcd<int64_t>(channels.divisor(), 8);
  if (columns < 4 || x->dim(-1).divisor() % codegen::kTotalledRows != 0 ||
      !leaves_product(x, x->dim(axis)))
    return std::nullopt;
  Groups coarse = groups;
  coarse.shape[groups.channels] = channels / columns;
  coarse.shape.back() = x->dim(-1) / codegen::kTotalledRows;
  const Value blocks = widened(
      with_axes_as(with_axes_as(x, last_axis(x), 1, {coarse.shape.back(), codegen::kTotalledRows}),
                   axis, 1, {x->dim(axis) / columns, columns}));
  const auto means_of_blocks = [&](Value terms) {
    const Ints axes{axis + 1, last_axis(terms)};
    const Value totals = reduce(Opcode::Add, terms, axes);
    layouts.total_in_epilogue(totals);
    layouts.try_demand(totals, axis, 1);
    return without_axes(totals, axes) *
           (1.0 / static_cast<double>(columns * codegen::kTotalledRows));
  };
  const Value center = means_of_blocks(blocks);
  const Value spread = means_of_blocks(blocks * blocks) - center * center;
  const Value pivot = element_at(reshape(center, coarse.shape), groups.channels, 2);
  const Value shifted = center - coarse.merged(pivot);
  return {{pivot, coarse.means(stacked(shifted, shifted * shifted + spread))}};
}

Moments moments_of(Value x, const Groups& groups, Layouts& layouts) {
  const bool is_narrow = is_16_bit_float(x->type);
  const Value wide = widened(groups.merged(x));
  if (const auto moments =
          is_narrow ? moments_from_blocks(groups.merged(x), groups, layouts) : std::nullopt)
    return *moments;
  const Value pivot = is_narrow ? widened(typical_element(x, groups.channels)) : groups.means(wide);
  const Value shifted = wide - (is_narrow ? copy(groups.merged(pivot)) : groups.merged(pivot));
  return {pivot, groups.means(stacked(shifted, shifted * shifted))};
}

/// `x` is [..., groups, channels, pixels...]. A block for each group would leave SMs idle, and
/// touch a few bytes of each pixel. So each line of each channel is summed apart, those sums are
/// joined, and a map applies them. Squares are taken about a pivot, so that they do not cancel. A
/// typical element is near enough for 16 bits, and float32 takes one more pass for the mean.
Value standardize_in_steps(Value x, int64_t channels, double epsilon, Layouts& layouts) {
  const Groups groups{x->shape, channels};
  const Value wide = widened(groups.merged(x));
  const bool is_narrow = is_16_bit_float(x->type);
  const auto [pivot, moments] = moments_of(x, groups, layouts);
  const Value offset = layer(moments, 0);
  const Value variance = maximum(layer(moments, 1) - offset * offset, scalar_like(offset, 0));
  const Value terms = copy(stacked(groups.merged(is_narrow ? pivot + offset : offset),
                                   1 / unary(Opcode::Sqrt, groups.merged(variance) + epsilon)));
  return cast(
      ((is_narrow ? wide : wide - groups.merged(pivot)) - layer(terms, 0)) * layer(terms, 1),
      x->type);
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
