// Puts products, convolutions and attention in the forms that the target has kernels for.
#pragma once

#include "codegen/target.h"
#include "jit/layouts.h"

namespace ingot::jit {

class ProductLowering {
 public:
  /// Given `sums`, products are of that type, and their operands are narrower.
  ProductLowering(const codegen::Target& target, Layouts& layouts, std::optional<DType> sums = {})
      : target_(target), layouts_(layouts), sums_(sums) {}

  /// A MatMul with operands that its kernel can read; or a Reduce, if one of them is a vector.
  Value multiply(Value a, Value b, bool b_is_constant);
  /// A product of the input's windows, or a Reduce if each channel is a group.
  Value convolve(Value x, Value weights, const Conv& op, bool weights_are_constant);
  /// An Attention, or its steps one by one if the target has no kernel for it.
  Value attend(Values inputs, const Attention& op);
  /// `type` is that of the values.
  [[nodiscard]] bool has_flash_attention(Value q, Value v, DType type) const;

 private:
  [[nodiscard]] int64_t piece_width(DType type) const;
  [[nodiscard]] bool expands_on_tensor_cores(Value b) const;

  Value multiply_by_reducing(Value a, Value b, bool b_is_constant);
  Value in_panels(Value b);
  Value convolve_depthwise(Value x, Value weights, const Conv& op, bool weights_are_constant);
  Value with_channels_last(Value x);
  Value attend_in_steps(const Values& inputs, const Attention& op);

  const codegen::Target& target_;
  Layouts& layouts_;
  std::optional<DType> sums_;
};

}  // namespace ingot::jit
