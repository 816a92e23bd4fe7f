// Casts between all types. The core graph only moves codes, so what they stand for is spelled out.
#pragma once

#include "ir/vocabulary/ops.h"

namespace ingot::ir {

struct Narrowing {
  enum class Direction : uint8_t { Up, Down, Nearest };
  bool saturates = true;                ///< Else what is too large becomes an infinity or a NaN.
  Direction direction = Direction::Up;  ///< For float8e8m0 alone. The others take the nearest.
};

Value converted(Value x, DType type, const Narrowing& narrowing = {});

/// Whether it is a code for integers.
bool is_integer_code(DType type);
/// The least and the most of such a code, or of an integer of 8 bits.
std::pair<int, int> integers_in(DType type);
/// The nearest that such a code has, for a real number.
Value saturated_code(Value real, DType type);

/// The last place of this number is 1, so adding it rounds a real, and leaves that integer in the
/// low bits. On a GPU that is several times as quick as a cast.
constexpr double kIntegerOrigin = 0x1.8p23;

/// The nearest int8 or uint8, for a float32 that is within its range.
inline Value nearest_byte(Value real, DType type) {
  return cast(bitcast(real + kIntegerOrigin, DType::Int32), type);
}

// What the operations that dequantize blocks stand for, in arithmetic on elements.

struct BlockFormat {
  std::string_view name;
  int64_t elements;
  int64_t bytes;
};

/// The names that a DecodeBlocks may have.
Names block_formats();
/// Fails for any other.
const BlockFormat& block_format(std::string_view name);

Value spell_out(const DecodeBlocks& op, Value blocks);
/// The result is float32.
Value spell_out(const Dequantize& op, const Values& inputs);

}  // namespace ingot::ir
