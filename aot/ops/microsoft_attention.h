// ONNX Runtime's kinds of attention, as the standard one. Heads are [batch, heads, length, size].
#pragma once

#include "aot/call.h"

namespace ingot::aot {

int64_t head_count(Call& call, const std::string& attribute);

/// From [batch, length, features], and back.
Value heads_of(Value x, int64_t count);
Value side_by_side(Value heads);

/// With the call's scale. `bias` may be null. The result has its heads side by side.
Value attend_heads(Call& call, Value q, Value k, Value v, Value bias, double cap = 0);

/// `positions` has one for each token, or else only the first token's.
Value rotated(Call& call, Value heads, Value positions, size_t first_table, bool interleaves,
              int64_t features = 0);

}  // namespace ingot::aot
