// Puts products and convolutions in the forms that the target has kernels for.
#pragma once

#include "codegen/target.h"
#include "jit/layouts.h"

namespace ingot::jit {

inline Shape batch_of(Value x) { return part(x->shape, 0, x->rank() - 2); }

/// `x` with zeros after the end of `axis`, up to a multiple of `unit`.
Value pad_to_multiple(Value x, int64_t axis, int64_t unit);

class ProductLowering {
 public:
  /// Given `sums`, products are of that type, and their operands are narrower.
  ProductLowering(const codegen::Target& target, Layouts& layouts, std::optional<DType> sums = {})
      : target_(target), layouts_(layouts), sums_(sums) {}

  /// A MatMul with operands that its kernel can read; or a Reduce, if one of them is a vector.
  Value multiply(Value a, Value b, bool b_is_constant);
  /// A product of the input's windows, or a Reduce if each channel is a group.
  Value convolve(Value x, Value weights, const Conv& op, bool weights_are_constant);

  /// A MatMul or an Attention whose operands are ready, as exact as the target asks.
  Value add(Node product);
  /// The elements that kernels read of an operand at once.
  [[nodiscard]] int64_t piece_width(DType type) const;

 private:
  [[nodiscard]] bool expands_on_tensor_cores(Value b) const;

  Value multiply_once(Value a, Value b, bool b_is_constant);
  Value multiply_by_reducing(Value a, Value b, bool b_is_constant);
  Value in_panels(Value b);
  Value convolve_depthwise(Value x, Value weights, const Conv& op, bool weights_are_constant);
  Value with_channels_last(Value x);

  const codegen::Target& target_;
  Layouts& layouts_;
  std::optional<DType> sums_;
};

}  // namespace ingot::jit
