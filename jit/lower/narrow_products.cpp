// The sum of (a − y)(b − z) is Σ a b − y Σ b − z Σ (a − y). The second term is made at load if b is
// constant, and the third is not there if b is quantized symmetrically.
#include "jit/lower/operations.h"

#include "codegen/program.h"
#include "ir/vocabulary/conversions.h"
#include "ir/vocabulary/idioms.h"
#include "jit/lower/formula.h"

namespace ingot::jit {

using enum DType;

/// The zero points, which are int32, and the scales have a dimension of 1 wherever they do not
/// change. Either may be null.
struct NarrowLowering::Factor {
  Value codes;
  Value zero;
  Value scale;

  /// The same numbers, as uint8 for int8 or the reverse.
  void flip() {
    const bool was_signed = codes->type == Int8;
    const Value bits = bitcast(codes, UInt8);
    codes = bitcast(elementwise(Opcode::BitXor, {bits, scalar_like(bits, 128)}),
                    was_signed ? UInt8 : Int8);
    if (!zero) zero = filled(*codes->graph, Int32, Shape(codes->rank(), 1), 0.0);
    zero = zero + (was_signed ? 128 : -128);
    if (uniform_value(zero) == 0) zero = {};
  }

  [[nodiscard]] bool is_even_along(const Ints& axes) const {
    return std::ranges::all_of(axes, [&](int64_t axis) {
      return (!zero || zero->dim(axis) == 1) && (!scale || scale->dim(axis) == 1);
    });
  }

  [[nodiscard]] Value steps() const {
    return zero ? cast(codes, Int32) - zero : cast(codes, Int32);
  }
};

struct NarrowLowering::Factors {
  Factor a;
  Factor b;
  DType sums;

  /// Sums that have been corrected for the zero points.
  [[nodiscard]] Value scaled(Value y, DType type) const {
    if (type == Int32) return y;
    y = cast(y, Float32);
    const Value scale = a.scale && b.scale ? a.scale * b.scale : a.scale ? a.scale : b.scale;
    return cast(scale ? y * scale : y, type);
  }
};

namespace {

/// No sum of this many products can leave an int32.
constexpr int64_t kDeepestIntegerSum = 32768;

bool is_integer(DType type) { return type == Int8 || type == UInt8; }
bool is_small_float(DType type) { return type == Float8E4M3FN || type == Float8E5M2; }

}  // namespace

std::optional<NarrowLowering::Factor> NarrowLowering::factor_of(Value x) const {
  const bool has_type = x->type == Int32 || (is_float(x->type) && x->type != Float64);
  if (!target_.is_gpu() || !has_type || quantization_of(x) == Digest()) return std::nullopt;
  const std::optional<Formula> formula = formula_of(x);
  const std::optional<Affine> affine = formula ? as_affine(*formula) : std::nullopt;
  if (!affine || !(is_integer(affine->codes->type) || is_small_float(affine->codes->type)))
    return std::nullopt;
  return Factor{affine->codes, affine->zero ? cast(without_repeats(*affine->zero), Int32) : Value(),
                affine->scale ? cast(without_repeats(*affine->scale), Float32) : Value()};
}

/// Tensor cores sum these in fewer bits than float32 has.
bool NarrowLowering::takes_floats(DType codes, DType result) const {
  return codegen::uses_tensor_cores(codes, target_) && (result != Float32 || target_.allow_tf32);
}

std::optional<NarrowLowering::Factors> NarrowLowering::factors_of(Value a, Value b,
                                                                  const Sym& depth) const {
  std::optional<Factor> first = factor_of(a);
  std::optional<Factor> second = first ? factor_of(b) : std::nullopt;
  if (!second || is_integer(first->codes->type) != is_integer(second->codes->type))
    return std::nullopt;
  if (is_small_float(first->codes->type)) {
    if (a->type == Int32) return std::nullopt;
    if (first->codes->type != second->codes->type || !takes_floats(first->codes->type, a->type)) {
      first->codes = converted(first->codes, Float16);
      second->codes = converted(second->codes, Float16);
    }
    return {{*first, *second, Float32}};
  }
  if (a->type != Int32 && depth.range().high > kDeepestIntegerSum) return std::nullopt;
  if (first->zero && uniform_value(first->zero) == (first->codes->type == Int8 ? -128 : 128))
    first->flip();
  if (second->codes->type == UInt8) second->flip();
  return {{*first, *second, Int32}};
}

Value NarrowLowering::multiply(Value a, Value b, bool b_is_constant) {
  const int64_t last = last_axis(a);
  if (a->dim(-2) == 1 || b->dim(-1) == 1) return {};
  if (const Value y = multiply_in_blocks(a, b, target_, layouts_)) return y;
  const std::optional<Factors> factors = factors_of(a, b, a->dim(-1));
  if (!factors || !factors->a.is_even_along({last}) || !factors->b.is_even_along({last - 1}))
    return {};
  const auto& [rows, columns, type] = *factors;
  const Value matrix =
      columns.codes->is<Broadcast>() && columns.codes->inputs[0]->dim(-2) == b->dim(-2)
          ? columns.codes->inputs[0]
          : columns.codes;
  // These come first, so that the product's kernel is the one to finish.
  const Value of_columns = rows.zero ? rows.zero * sum(cast(matrix, Int32), {last - 1}) : Value();
  const Value of_rows = columns.zero ? columns.zero * sum(rows.steps(), {last}) : Value();
  const Value weights = b_is_constant && columns.codes->type == Float16
                            ? keep_packed(columns.codes, last - 1, target_, layouts_)
                            : columns.codes;
  Value y = ProductLowering(target_, layouts_, type).multiply(rows.codes, weights, b_is_constant);
  if (of_columns) y = y - of_columns;
  if (of_rows) y = y - of_rows;
  return factors->scaled(y, a->type);
}

Value NarrowLowering::convolve(Value x, Value weights, const Conv& op, bool weights_are_constant) {
  const int64_t rank = x->rank();
  const Ints within = count_up(1, rank);
  const bool is_padded = x->is<Pad>() && is_view(x);
  if (weights->dim(1) == 1 && op.groups > 1) return {};
  std::optional<Factors> factors =
      factors_of(is_padded ? x->inputs[0] : x, weights, product(part(weights->shape, 1, rank)));
  if (!factors || !factors->a.is_even_along(count_up(factors->a.zero ? 0 : 1, rank)) ||
      !factors->b.is_even_along(within) || (factors->b.zero && op.groups > 1)) {
    return {};
  }
  auto& [image, filters, type] = *factors;
  if (is_padded) {
    const Value fill =
        image.zero ? reshape(cast(image.zero, image.codes->type), {}) : scalar_like(image.codes, 0);
    image.codes = x->graph->add({x->op, fill->type, x->shape, {image.codes, fill}});
  }
  const auto by_channel = [](Value of_filters) {
    return of_filters ? move_axis(of_filters, 0, 1) : of_filters;
  };
  Value of_filters;
  Value of_windows;
  if (image.zero) of_filters = image.zero * by_channel(sum(cast(filters.codes, Int32), within));
  if (filters.zero) {
    const Value windows =
        unfold(sum(image.steps(), {1}), {part(weights->shape, 2, rank), op.strides, op.dilations});
    of_windows = by_channel(filters.zero) * reshape(sum(windows, count_up(rank, windows->rank())),
                                                    part(windows->shape, 0, rank));
  }
  Value y = ProductLowering(target_, layouts_, type)
                .convolve(image.codes, filters.codes, op, weights_are_constant);
  if (of_filters) y = y - of_filters;
  if (of_windows) y = y - of_windows;
  filters.scale = by_channel(filters.scale);
  return factors->scaled(y, x->type);
}

Value NarrowLowering::attend(Values inputs, const Attention& op) {
  const DType type = inputs[0]->type;
  const DType values = type == BFloat16 ? type : Float16;
  const std::optional<Factors> factors = factors_of(inputs[0], inputs[1], inputs[0]->dim(-1));
  if (!factors || factors->sums != Float32 || op.cap > 0 ||
      (type == Float32 ? !codegen::uses_tensor_cores(type, target_)
                       : !is_small_float(factors->a.codes->type)) ||
      inputs[0]->dim(-1).divisor() % codegen::kVectorBytes != 0 ||
      !attends_on_tensor_cores(inputs[0], inputs[2], values, target_) ||
      (inputs.size() > 3 && inputs[3]->type == Float64)) {
    return {};
  }
  Attention scaled = op;
  for (const Value scale : {factors->a.scale, factors->b.scale}) {
    const std::optional<double> number = scale ? uniform_value(scale) : 1.0;
    if (!number) return {};
    scaled.scale *= *number;
  }
  inputs[0] = factors->a.codes;
  inputs[1] = factors->b.codes;
  if (type != Float32) return lower_attention(inputs, scaled, target_, layouts_);

  // Float32's values could be beyond float16, but their codes are not.
  const std::optional<Factor> v = factor_of(inputs[2]);
  if (!v || v->zero || !v->is_even_along({inputs[2]->rank() - 2})) return {};
  inputs[2] = converted(v->codes, values);
  const Value y = cast(lower_attention(inputs, scaled, target_, layouts_), type);
  return v->scale ? y * v->scale : y;
}

}  // namespace ingot::jit
