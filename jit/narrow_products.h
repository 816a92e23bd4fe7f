// Products of operands that both were quantized to 8 bits. Tensor cores take the codes as they are,
// and the zero points and the scales are applied to the sums.
#pragma once

#include "codegen/target.h"
#include "jit/layouts.h"

namespace ingot::jit {

/// Each function is as ProductLowering's, but gives null for operands that do not suit it.
class NarrowLowering {
 public:
  NarrowLowering(const codegen::Target& target, Layouts& layouts)
      : target_(target), layouts_(layouts) {}

  Value multiply(Value a, Value b, bool b_is_constant);
  Value convolve(Value x, Value weights, const Conv& op, bool weights_are_constant);
  /// Queries and keys of 8-bit floats are multiplied as such, and the values in float16.
  Value attend(Values inputs, const Attention& op);

 private:
  struct Factor;
  struct Factors;

  [[nodiscard]] std::optional<Factor> factor_of(Value x) const;
  [[nodiscard]] std::optional<Factors> factors_of(Value a, Value b, const Sym& depth) const;
  [[nodiscard]] bool takes_floats(DType codes, DType result) const;

  const codegen::Target& target_;
  Layouts& layouts_;
};

}  // namespace ingot::jit
