#include "jit/lower/operations.h"

#include <utility>

#include "codegen/program.h"
#include "ir/vocabulary/conversions.h"
#include "jit/lower/formula.h"

namespace ingot::jit {
namespace {

constexpr auto kBlockSchemes = std::to_array<BlockScheme>({
    {DType::Float4E2M1, DType::Float8E4M3FN, 16},
    {DType::Float4E2M1, DType::Float8E8M0, 32},
    {DType::Float8E4M3FN, DType::Float8E8M0, 32},
    {DType::Float8E5M2, DType::Float8E8M0, 32},
});

/// The bits of a row that one instruction takes.
constexpr int64_t kSliceBits = 256;

/// codes · scales · the others, which do not change along a row.
struct BlockFactors {
  Value codes;
  Value scales;
  Values others;

  /// Gives whether it has such a form.
  bool take(const Formula& factor) {
    const auto changes = [](Value x) {
      return changes_with(x, {any_index(x)}, "#" + std::to_string(last_axis(x)));
    };
    if (std::ranges::none_of(factor.leaves(), changes)) {
      others.push_back(cast(without_repeats(factor), DType::Float32));
      return true;
    }
    if (const Value read = codes_read_by(factor))
      return !std::exchange(run_length(read, last_axis(read)) == 1 ? codes : scales, read);
    const bool passes_on = factor.is(Opcode::Mul) || factor.is(Opcode::Cast);
    return passes_on && is_float(factor.value->type) &&
           std::ranges::all_of(factor.operands, [&](const Formula& x) { return take(x); });
  }

  [[nodiscard]] BlockScheme scheme() const {
    return {codes->type, scales->type, run_length(scales, last_axis(scales))};
  }
};

std::optional<BlockFactors> block_factors_of(Value x, const codegen::Target& target) {
  if (!target.has(codegen::Feature::BlockScaledMma) || !is_float(x->type) ||
      x->type == DType::Float64 || (x->type == DType::Float32 && !target.allow_tf32) ||
      !x->dim(-1).is_constant() || quantization_of(x) == Digest()) {
    return std::nullopt;
  }
  const std::optional<Formula> formula = formula_of(x);
  BlockFactors factors;
  const bool suits = formula && factors.take(*formula) && factors.codes && factors.scales &&
                     contains(kBlockSchemes, factors.scheme()) &&
                     codegen::uses_tensor_cores(factors.codes->type, target) &&
                     x->dim(-1).constant() * code_bits(factors.codes->type) % kSliceBits == 0;
  return suits ? std::optional(factors) : std::nullopt;
}

}  // namespace

std::optional<BlockScheme> block_scheme_of(Value x, const codegen::Target& target) {
  const std::optional<BlockFactors> factors = block_factors_of(x, target);
  return factors ? std::optional(factors->scheme()) : std::nullopt;
}

Value multiply_in_blocks(Value a, Value b, const codegen::Target& target, Layouts& layouts) {
  const std::optional<BlockFactors> rows = block_factors_of(a, target);
  const auto columns = rows ? block_factors_of(transposed(b), target) : std::nullopt;
  if (!columns || rows->scheme() != columns->scheme()) return {};
  const auto operand = [&](const BlockFactors& factors) {
    const ScaledCodes parts{packed(factors.codes, target), packed(factors.scales, target)};
    const Value x =
        converted(parts.codes, DType::Float32) * converted(parts.scales, DType::Float32);
    layouts.pass_as_codes(x, parts);
    return x;
  };
  Value y = ProductLowering(target, layouts)
                .multiply(operand(*rows), transposed(operand(*columns)), false);
  for (const Value factor : rows->others) y = y * factor;
  for (const Value factor : columns->others) y = y * transposed(factor);
  return cast(y, a->type);
}

}  // namespace ingot::jit
