#pragma once

#include "ir/interpreter/arrays.h"

namespace ingot::ir {

/// The element of a RoiAlign at this index.
double pool_bin(const RoiAlign& op, const std::vector<Array>& inputs, const Ints& index);

}  // namespace ingot::ir
