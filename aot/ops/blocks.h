// Integers of a few bits, in blocks that each have a scale and a zero point.
#pragma once

#include "ir/vocabulary/ops.h"

namespace ingot::aot {

/// Tools write the tensors of blocks flat, or with their dimensions. An error calls them `what`.
ir::Value in_shape(ir::Value x, const ir::Shape& shape, const std::string& what);

class IntegerBlocks {
 public:
  /// A size of zero makes one block of a whole row.
  IntegerBlocks(int64_t bits, int64_t size);

  [[nodiscard]] ir::Sym count(const ir::Sym& length) const {
    return size_ == 0 ? 1 : ceil_div(length, ir::Sym(size_));
  }
  [[nodiscard]] ir::Sym capacity(const ir::Sym& bytes) const { return bytes * (8 / bits_); }
  /// The zero point where none is given.
  [[nodiscard]] ir::Value middle(ir::Graph& graph) const;

  /// Each row starts at a byte, and its first element is in the lowest bits.
  [[nodiscard]] ir::Value unpacked(ir::Value bytes, const ir::Shape& shape) const;
  /// `zeros` is a scalar, or has the shape of `scales`.
  [[nodiscard]] ir::Value dequantized(ir::Value codes, ir::Value scales, ir::Value zeros,
                                      int64_t axis) const;

 private:
  int64_t bits_;
  int64_t size_;
};

}  // namespace ingot::aot
