// Phrases of the core graph that many operators use.
#pragma once

#include "ir/vocabulary/ops.h"
#include "support/error.h"

namespace ingot::ir {

/// `x` without these dimensions, which are 1.
Value without_axes(Value x, const Ints& axes);
/// `x` with the `count` dimensions from `first` on reshaped to `replacement`.
Value with_axes_as(Value x, int64_t first, int64_t count, const Shape& replacement);
inline Value flattened(Value x) { return reshape(x, {product(x->shape)}); }
/// `x`, once it is required to have this shape.
Value with_shape(Value x, const Shape& shape);
/// One place of the first dimension, without that dimension.
Value row_of(Value x, const Sym& place);
Value reversed(Value x, int64_t axis);
/// Parts of these sizes, which must add up.
Values split_along(Value x, int64_t axis, const Syms& sizes);
/// Each element along `axis`, that many times in a row.
Value repeat_each(Value x, int64_t axis, const Sym& times);
/// Elements [start, start + size) along `axis`, with zeros where `x` has none.
Value window_on(Value x, int64_t axis, const Sym& start, const Sym& size);

/// `x`, shaped so that it broadcasts from `axis` on against a tensor of this rank.
Value placed_at(Value x, int64_t axis, int64_t rank);
/// 0, 1, ... up to `size`, placed likewise.
Value count_along(Graph& graph, const Sym& size, int64_t axis, int64_t rank);
/// A scalar of the type of `x`.
Value size_like(Value x, const Sym& size);
/// Elements of `x` chosen along one axis: `indices` has the rank of `x`, and the result's shape.
Value take_along(Value x, int64_t axis, Value indices);
/// For a permutation in each row of a matrix, the one that undoes it.
Value inverse_permutations(Value places);

inline Value any_of(Value a, Value b) { return elementwise(Opcode::Or, {a, b}); }
inline Value both(Value a, Value b) { return elementwise(Opcode::And, {a, b}); }
inline Value at_most(Value a, Value b) { return elementwise(Opcode::LessEqual, {a, b}); }
inline Value is_zero(Value x) { return equal(x, scalar_like(x, 0)); }
inline Value or_zero(Value condition, Value x) { return where(condition, x, scalar_like(x, 0)); }
inline Value sum(Value x, const Ints& axes) { return reduce(Opcode::Add, x, axes); }

Value log_of_sum_of_exponentials(Value x, const Ints& axes);
/// `count` bits of an integer, from bit `first` up.
Value bits_in(Value x, int64_t first, int64_t count);
/// Computed once. Kernels that each computed it for themselves might round it differently.
inline Value settled(Value x) { return x->is<Input>() ? x : unary(Opcode::Copy, x); }

/// The index along each dimension of `shape` for these places among all its elements.
Values coordinates_of(Value places, const Shape& shape);
/// Nothing if any is not a constant.
std::optional<Ints> constants_in(const Syms& numbers);
/// 1 if `axis` is among the axes, and else 0.
Sym is_among(const Syms& axes, int64_t axis);
/// The value that goes with `axis` among the axes.
Sym value_for(const Syms& axes, const Syms& values, int64_t axis, const Sym& otherwise);
/// `shape` without the dimensions that `axes` name, which may depend on data.
Shape shape_without(Graph& graph, const Shape& shape, const Syms& axes);

/// Whether each position is in [0, size).
Value is_within(Value position, const Sym& size);
/// The nearest position that is.
Value kept_within(Value position, const Sym& size);
/// The position that it mirrors, in mirrors that stand on the first and the last element.
Value mirrored_within(Value position, const Sym& size);

// A complex number lies along the last axis, with its real part first.
Value part_of(Value z, int64_t which);
Value complex(Value real, Value imaginary);
Value conjugate(Value z);

/// |x| to the power of `p`.
Value magnitude_to(Value x, double p);
/// As a floating-point type with room for intermediate results.
Value as_real(Value x);
/// The nearest value that `type` has.
Value saturated(Value real, DType type);

/// Takes vectors too, as NumPy's matmul does.
Value multiply_like_numpy(Value a, Value b);

/// Which elements are the largest, for Max, or the smallest over `axes`. A NaN beats any number.
Value find_extremes(Opcode combiner, Value x, const Ints& axes);
/// The place along `axis` of the first or of the last true element. There must be one.
Value first_true(Value flags, int64_t axis);
Value last_true(Value flags, int64_t axis);

// The activations that are both layers of their own and parts of a recurrent cell.

/// One that lacks an alpha or a beta ignores it.
Value activate(Activation kind, Value x, double alpha = 0, double beta = 0);

}  // namespace ingot::ir
