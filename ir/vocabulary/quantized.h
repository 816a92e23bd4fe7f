// What the operations that dequantize blocks stand for, in arithmetic on elements.
#pragma once

#include "ir/vocabulary/ops.h"

namespace ingot::ir {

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
