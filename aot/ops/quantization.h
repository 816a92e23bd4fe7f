// Arithmetic on integers that stand for (integer - zero point) × scale.
#pragma once

#include "ir/vocabulary/ops.h"

namespace ingot::aot {

struct Quantized {
  ir::Value codes;
  ir::Value scale;  ///< A scalar, or else it broadcasts against the codes.
  ir::Value zero;   ///< The same. It may be null.
};

/// To uint8, over a range that holds all of `x`, and zero.
Quantized quantized_to_fit(ir::Value x);

/// In the type of the scale.
ir::Value dequantized(const Quantized& x);

/// The exact sums, as int32. Scales and zero points may be lists: for the rows of `a`, and for the
/// columns of `b`.
ir::Value integer_product(const Quantized& a, const Quantized& b);
/// What such sums stand for, in the type of the scales.
ir::Value scaled_sums(ir::Value sums, const Quantized& a, const Quantized& b);

}  // namespace ingot::aot
