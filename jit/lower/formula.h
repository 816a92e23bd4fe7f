// What makes a value of quantized codes. Views and concats are moved beneath the arithmetic, which
// leaves a formula over tensors of one shape.
#pragma once

#include "ir/passes/views.h"

namespace ingot::jit {

using namespace ir;  // NOLINT(google-build-using-namespace)

struct Formula {
  Value value;  ///< A leaf, or a node whose operation is applied to the operands.
  std::vector<Formula> operands{};

  [[nodiscard]] bool is(Opcode opcode) const { return !operands.empty() && value->is(opcode); }
  [[nodiscard]] bool is_like(const Formula& other) const;
  void for_each_leaf(const std::function<void(Value&)>& visit);
  [[nodiscard]] Values leaves() const;
  [[nodiscard]] Value evaluated() const;
};

/// Whether its elements are codes or small integers, as opposed to a step in reading those.
bool is_quantized(Value x);
/// Equal for values that are quantized alike, and for all that are not quantized.
Digest quantization_of(Value x);

/// Nothing if no leaf is quantized, or if it is too long.
std::optional<Formula> formula_of(Value x);

/// The codes, if it does no more than give the numbers that they stand for. Else null.
Value codes_read_by(const Formula& formula);

/// (the number that a code stands for − zero) · scale
struct Affine {
  Value codes;
  std::optional<Formula> zero;  ///< Of integers that a code could stand for.
  std::optional<Formula> scale;
};

/// It passes over casts of the result from one floating-point type to another.
std::optional<Affine> as_affine(const Formula& formula);

/// Whether the element at `place` may change with the index variable `name`.
bool changes_with(Value x, const Place& place, const std::string& name);
/// The length of the runs of equal elements along `axis`: all of it, or a power of two.
int64_t run_length(Value x, int64_t axis);
/// Its value, with a dimension of 1 wherever that does not change.
Value without_repeats(Formula formula);

}  // namespace ingot::jit
