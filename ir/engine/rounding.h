// Rounds float32 weights to a 16-bit type, fast enough for billions of them.
#pragma once

#include "ir/engine/engine.h"
#include "ir/tensor.h"

namespace ingot::ir {

/// Whether the largest finite magnitude is zero or a normal number of `type`. If so, no element
/// overflows, and what underflows is negligible beside it.
bool fits(const Tensor& weight, DType type);

/// Each element is what `convert` gives.
Tensor rounded(const Tensor& weight, DType type);

// Rounds a weight to the nearest integers, fast enough for billions of elements.

constexpr int64_t kBlockOfFourBits = 32;

/// A weight as [outer, length, inner]. Its parts have a row for each place of the outer and inner.
struct Rows {
  explicit Rows(const Quantized& format);
  [[nodiscard]] int64_t count() const { return outer * inner; }

  int64_t outer;
  int64_t length;
  int64_t inner;
};

/// Gives the parts of a weight that has the format's type and shape, and sets the format's error.
///
/// With 8 bits, codes are signed, and each row has one float32 scale. With 4 bits, each block has a
/// scale of the weight's type and a zero point, and two codes or zero points share a byte.
std::vector<Tensor> round_to_integers(const Tensor& weight, const std::string& name,
                                      Quantized& format);

}  // namespace ingot::ir
