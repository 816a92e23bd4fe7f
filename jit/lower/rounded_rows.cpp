// The rows take the weights' own kind of codes where tensor cores know that. Any other weights are
// rounded again, to int8 with a scale for each column, as the kernel expands them.
#include "jit/lower/operations.h"

#include "codegen/program.h"
#include "ir/engine/weights.h"
#include "ir/vocabulary/conversions.h"
#include "ir/vocabulary/idioms.h"
#include "jit/lower/formula.h"
#include "jit/lower/passes.h"

namespace ingot::jit {
namespace {

/// Rounding a value takes passes over it, which pay only if it then meets so many weights.
constexpr int64_t kFewestUses = 256;
constexpr int64_t kDepthUnit = 32;

double largest_in(DType codes) {
  constexpr double kLargestWideFloat8 = 57344;
  switch (codes) {
    case DType::Float4E2M1: return kLargestFloat4;
    case DType::Float8E4M3FN: return kLargestFloat8;
    case DType::Float8E5M2: return kLargestWideFloat8;
    default: return INT8_MAX;
  }
}

/// The scale that takes the largest magnitude along `axes` to `largest`. It is never zero.
Value scale_to(double largest, Value x, const Ints& axes) {
  const Value peak = reduce(Opcode::Max, unary(Opcode::Abs, x), axes);
  return maximum(peak, scalar_like(peak, 0x1p-100)) * (1 / largest);
}

Value nearest_codes(Value steps, DType codes) {
  return is_code(codes) ? converted(steps, codes) : nearest_byte(steps, codes);
}

Value real(Value codes) { return converted(codes, DType::Float32); }

Value rounded_over(const Ints& axes, Value x, DType codes) {
  const Value wide = widened(x);
  const Value scale = scale_to(largest_in(codes), wide, axes);
  return cast(real(nearest_codes(wide * (1 / scale), codes)) * scale, x->type);
}

/// Scales that are floats have too little range, so the row has one too.
Value rounded_in_blocks(Value x, const BlockScheme& scheme) {
  const int64_t last = last_axis(x);
  const double largest = largest_in(scheme.codes);
  const bool has_powers = scheme.scales == DType::Float8E8M0;
  const Value wide = widened(x);
  const Value of_row =
      has_powers ? scalar_like(wide, 1) : scale_to(largest * kLargestFloat8, wide, {last});
  const Value blocks =
      with_axes_as(wide * (1 / of_row), last, 1, {x->dim(last) / scheme.block, scheme.block});
  const Value scales = settled(converted(scale_to(largest, blocks, {last + 1}), scheme.scales));
  const Value steps = blocks * (1 / maximum(real(scales), scalar_like(blocks, 0x1p-120)));
  const auto in_rows = [&](Value y) { return reshape(broadcast_to(y, blocks->shape), x->shape); };
  return cast(real(in_rows(converted(steps, scheme.codes))) * real(in_rows(scales)) * of_row,
              x->type);
}

/// The codes that rows need, if tensor cores can take these weights' as they are, with scales that
/// are even along `axes`.
std::optional<DType> matching_codes(const Formula& weights, const Ints& axes,
                                    const codegen::Target& target) {
  const std::optional<Affine> affine = as_affine(weights);
  const auto is_even = [&](const std::optional<Formula>& term) {
    const Value compact = term ? without_repeats(*term) : Value();
    return std::ranges::all_of(axes, [&](int64_t i) { return !term || compact->dim(i) == 1; });
  };
  if (!affine || !codegen::uses_tensor_cores(affine->codes->type, target) ||
      !is_even(affine->zero) || !is_even(affine->scale)) {
    return std::nullopt;
  }
  return affine->codes->type == DType::UInt8 ? DType::Int8 : affine->codes->type;
}

/// It shares its memory with the GEMV that takes a few rows.
Value with_packed_codes(Formula weights, const codegen::Target& target) {
  weights.for_each_leaf(
      [&](Value& leaf) { leaf = is_quantized(leaf) ? packed(leaf, target) : leaf; });
  return weights.evaluated();
}

/// Null if the weights do not stay packed.
Value expanded_to_bytes(Value columns, const codegen::Target& target, Layouts& layouts) {
  const int64_t last = last_axis(columns);
  const Value weights = keep_packed(columns, last, target, layouts);
  if (!layouts.is_expanded_in_registers(base_of(weights))) return {};
  // One step is left for the errors of expand_nibbles_to_bytes, which does not saturate.
  const Value scale = scale_to(INT8_MAX - 1, widened(weights), {last});
  const Value unit = copy(1 / scale);
  const Value codes = nearest_byte(widened(weights) * unit, DType::Int8);
  std::optional<Nibbles> nibbles = layouts.nibbles_of(weights);
  if (nibbles) nibbles->scale = nibbles->scale * unit;
  if (nibbles && uniform_value(nibbles->offset) != 0) nibbles->offset = nibbles->offset * unit;
  layouts.expand_in_registers(codes, nibbles);
  return cast(real(codes) * scale, columns->type);
}

bool can_round(Value x, const codegen::Target& target) {
  return is_float(x->type) && x->type != DType::Float64 &&
         codegen::uses_tensor_cores(DType::Int8, target);
}

Value matrix_of(Value b) { return b->is<Broadcast>() ? b->inputs[0] : b; }

}  // namespace

Sym rows_to_round(Value x) {
  if (!x->is<MatMul>()) return 0;
  const Value b = matrix_of(x->inputs[1]);
  const bool suits = b->dim(-2) == x->inputs[1]->dim(-2) && product(batch_of(b)) == 1 &&
                     product(b->shape).is_constant() && b->dim(-1).constant() >= kFewestUses &&
                     b->dim(-2).constant() % kDepthUnit == 0 && !base_of(b)->is<Gather>() &&
                     quantization_of(b) != Digest();
  return suits ? product(part(x->shape, 0, last_axis(x))) : 0;
}

Sym dynamic_rows_to_round(const Graph& graph) {
  std::map<Digest, int64_t> weights;
  Sym rows = 0;
  for (const Value node : graph.live_nodes()) {
    const Sym own = rows_to_round(node);
    if (own.is_constant()) continue;
    weights[own.digest()] += product(matrix_of(node->inputs[1])->shape).constant();
    if (weights[own.digest()] > weights[rows.digest()]) rows = own;
  }
  return rows;
}

std::optional<std::pair<Value, Value>> round_for_product(Value a, Value b,
                                                         const codegen::Target& target,
                                                         Layouts& layouts) {
  const Value columns = transposed(b);
  const std::optional<Formula> formula = formula_of(columns);
  if (!formula || !can_round(a, target)) return std::nullopt;
  if (const std::optional<BlockScheme> scheme = block_scheme_of(columns, target))
    return {{rounded_in_blocks(a, *scheme), b}};
  const std::optional<DType> codes = matching_codes(*formula, {last_axis(columns)}, target);
  const Value weights =
      codes ? with_packed_codes(*formula, target) : expanded_to_bytes(columns, target, layouts);
  if (!weights) return std::nullopt;
  return {{rounded_over({last_axis(a)}, a, codes.value_or(DType::Int8)), transposed(weights)}};
}

Value round_for_convolution(Value x, Value weights, const codegen::Target& target) {
  // An image's scale needs a pass of its own.
  const Sym uses = product(weights->shape) / x->dim(1);
  const std::optional<Formula> formula = formula_of(weights);
  if (!formula || !can_round(x, target) || uses.range().low < 4 * kFewestUses) return x;
  const Ints within = count_up(1, x->rank());
  const std::optional<DType> codes = matching_codes(*formula, within, target);
  if (!codes) return x;
  if (!x->is<Pad>() || !is_view(x)) return rounded_over(within, x, *codes);
  return x->graph->add(
      {x->op, x->type, x->shape, {rounded_over(within, x->inputs[0], *codes), x->inputs[1]}});
}

}  // namespace ingot::jit
