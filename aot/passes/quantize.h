// Rounds the weights of products to codes. docs/quantization.md has the rules, for users.
#pragma once

#include <set>

#include "ir/engine/engine.h"

namespace ingot::aot {

/// Those whose weights can be rounded, and need not be exact. The layers that match `kept` must.
ir::Values products_to_quantize(const ir::Graph& graph, const ir::Names& kept);

/// Adds the weights' parts to the engine, and leaves those that they replace unread. `codes` is
/// Int8, Int4, Float8E4M3FN, or Float4E2M1 for NVFP4. Unless `only` is empty, just those layers are
/// quantized.
void quantize_weights(ir::Engine& engine, ir::DType codes, const ir::Names& kept,
                      const std::set<std::string>& only);

}  // namespace ingot::aot
