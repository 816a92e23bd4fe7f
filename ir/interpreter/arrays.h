// What the files of the interpreter share.
#pragma once

#include "ir/interpreter/interpreter.h"

namespace ingot::ir {

template <class Visit>
void for_each_index(const Ints& shape, const Visit& visit) {
  Ints index(shape.size(), 0);
  for (int64_t left = element_count(shape); left > 0; --left) {
    visit(index);
    for (size_t i = shape.size(); i-- > 0;) {
      if (++index[i] < shape[i]) break;
      index[i] = 0;
    }
  }
}

inline size_t offset_of(const Ints& index, const Ints& shape) {
  int64_t offset = 0;
  for (size_t i = 0; i < shape.size(); ++i) offset = offset * shape[i] + index[i];
  return offset;
}

inline const Scalar& at(const Array& x, const Ints& index) {
  return x.elements.at(offset_of(index, x.shape));
}
inline double real_at(const Array& x, const Ints& index) { return as_double(at(x, index)); }

/// Runs one of the operations of composite_ops.h, whose result has this shape.
Array interpret_composite(const Node& node, const std::vector<Array>& inputs, const Ints& shape);

}  // namespace ingot::ir
