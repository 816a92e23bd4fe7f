// The numbers that a frame holds.
#pragma once

#include "ir/vocabulary/ops.h"

namespace ingot::aot {

inline double white_of(ir::DType type) {
  return is_float(type) ? 1 : ir::as_double(highest_of(type));
}

}  // namespace ingot::aot
