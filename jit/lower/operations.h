// The lowerings of the heavy operations, which lower.cpp calls node by node.
#pragma once

#include "codegen/target.h"
#include "jit/lower/layouts.h"

namespace ingot::jit {

// Puts products and convolutions in the forms that the target has kernels for.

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
  [[nodiscard]] bool expands_as_product(Value b) const;
  [[nodiscard]] std::optional<int64_t> rounder_unit(Value x, int64_t axis, bool has_taps) const;

  Value multiply_once(Value a, Value b, bool b_is_constant);
  Value multiply_by_reducing(Value a, Value b, bool b_is_constant);
  Value in_panels(Value b);
  Value convolve_directly(Value x, Value weights, const Conv& op, bool weights_are_constant);
  Value with_channels_last(Value x);

  const codegen::Target& target_;
  Layouts& layouts_;
  std::optional<DType> sums_;
};

/// A convolution of an image whose pixels were each repeated, done on the image as it was. Null if
/// it is no such thing, or would gain nothing.
Value convolve_before_enlarging(Value x, Value weights, const Conv& op, ProductLowering& products);

// Puts attention in a form that the target has a kernel for, so that its scores are never stored.

/// Whether heads of these queries and values fit the tensor cores' kernel. `type` is the values'.
bool attends_on_tensor_cores(Value q, Value v, DType type, const codegen::Target& target);

/// If the bias is a mask, which keys matter to each few queries: int32 [..., groups of queries, 3].
/// Else null. Layers with one mask share it. See KeySpan, in codegen/cuda/attention/.
Value find_key_spans(Value bias, DType type);

/// An Attention; or its steps one by one, where they are quicker or there is no such kernel.
Value lower_attention(Values inputs, const Attention& op, const codegen::Target& target,
                      Layouts& layouts);

// The composite operations that a back end takes whole.

/// A Sort's and a Scan's operand becomes a matrix. An Nms gets one class in each image, whose boxes
/// are in order, with the eligible ones first.
Value lower_composite(const Node& node, const codegen::Target& target, Layouts& layouts);

// Group norms, as kernels can walk them best, and norms of so few rows that they need many blocks.

/// `x` is [..., groups, channels, pixels...], with its channels along this axis. The result has the
/// groups' channels merged.
Value standardize_in_steps(Value x, int64_t channels, double epsilon, Layouts& layouts);

/// Null for a norm that is to stay as it is.
Value lower_norm(Value x, const Normalize& op, const codegen::Target& target, Layouts& layouts);

// Products of operands that both were quantized to 8 bits. Tensor cores take the codes as they are,
// and the zero points and the scales are applied to the sums.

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

// Products of operands that both were quantized in blocks, as NVFP4, MXFP4 and MXFP8 are. Tensor
// cores take the codes, and the scales too.

struct BlockScheme {
  DType codes;
  DType scales;
  int64_t block;

  bool operator==(const BlockScheme&) const = default;
};

/// Nothing unless the target's tensor cores can take `x`, whose blocks lie along its last axis.
std::optional<BlockScheme> block_scheme_of(Value x, const codegen::Target& target);

/// Null for operands that do not suit it.
Value multiply_in_blocks(Value a, Value b, const codegen::Target& target, Layouts& layouts);

// On request, rows are quantized on their way to quantized weights, so that those products apply.

/// Operands near `a` and the constant `b`, as codes. Nothing if the target would gain nothing.
std::optional<std::pair<Value, Value>> round_for_product(Value a, Value b,
                                                         const codegen::Target& target,
                                                         Layouts& layouts);
/// The same for a convolution's input, with a scale for each image. Else it gives `x`.
Value round_for_convolution(Value x, Value weights, const codegen::Target& target);

// Quantized weights stay as small in a device's memory as they are in the model, and the kernels
// that read them expand them in registers.

/// The same value, stored with no repeats, and with codes packed along its last axis.
Value packed(Value leaf, const codegen::Target& target);

/// A value equal to the constant `x`. If arithmetic makes `x` of much less, such as codes and a few
/// scales, only that is stored, with the codes packed along `axis`.
Value keep_packed(Value x, int64_t axis, const codegen::Target& target, Layouts& layouts);

}  // namespace ingot::jit
