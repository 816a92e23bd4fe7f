// A dense, row-major tensor in host memory.
#pragma once

#include "ir/dtype.h"

namespace ingot::ir {

/// Fails if a dimension is negative or the tensor is impossibly large.
int64_t element_count(const Ints& shape);

struct Tensor {
  DType type = DType::Float32;
  Ints shape;
  SharedBytes data;

  static Tensor of(DType type, Ints shape, const std::vector<Scalar>& values);

  /// The size that `data` has, unless it was stripped.
  [[nodiscard]] int64_t byte_size() const { return element_count(shape) * size_of(type); }
  [[nodiscard]] bool has_data() const { return std::ssize(data.bytes) == byte_size(); }
  [[nodiscard]] std::vector<Scalar> values() const;
};

}  // namespace ingot::ir
