// A large group norm, as sums and a map.
#include "jit/lower/operations.h"

#include <numeric>

#include "codegen/spec/kernel.h"
#include "ir/vocabulary/idioms.h"

namespace ingot::jit {
namespace {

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

}  // namespace

// A block for each group would leave SMs idle, and
// touch a few bytes of each pixel. So each line of each channel is summed apart, those sums are
// joined, and a map applies them. Squares are taken about a pivot, so that they do not cancel. A
// typical element is near enough for 16 bits, and float32 takes one more pass for the mean.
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

}  // namespace ingot::jit
