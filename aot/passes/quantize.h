// Rounds the weights of products to integers. docs/quantization.md has the rules, for users.
#pragma once

#include "ir/engine/engine.h"

namespace ingot::aot {

/// Adds the weights' parts to the engine, and leaves those that they replace unread. The layers
/// that match `kept` keep their weights.
void quantize_weights(ir::Engine& engine, int64_t bits, const ir::Names& kept);

}  // namespace ingot::aot
