// Casts between all types. The core graph only moves codes, so what they stand for is spelled out.
#pragma once

#include "ir/ops.h"

namespace ingot::aot {

struct Narrowing {
  enum class Direction : uint8_t { Up, Down, Nearest };
  bool saturates = true;                ///< Else what is too large becomes an infinity or a NaN.
  Direction direction = Direction::Up;  ///< For float8e8m0 alone. The others take the nearest.
};

ir::Value converted(ir::Value x, ir::DType type, const Narrowing& narrowing = {});

/// Whether it is a code for integers.
bool is_integer_code(ir::DType type);
/// The least and the most of such a code, or of an integer of 8 bits.
std::pair<int, int> integers_in(ir::DType type);
/// The nearest that such a code has, for a real number.
ir::Value saturated_code(ir::Value real, ir::DType type);

}  // namespace ingot::aot
