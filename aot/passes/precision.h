// Runs a float32 model's products in 16 bits. docs/precision.md has the rules, for users.
#pragma once

#include <set>

#include "ir/engine/engine.h"

namespace ingot::aot {

struct Precision {
  ir::DType type = ir::DType::Float32;
  /// Layers that stay in float32. A * stands for any text.
  ir::Names kept{};
};

/// Those that come from the layers that `patterns` name. Each must name one.
ir::Values nodes_named(const ir::Values& nodes, const ir::Names& patterns);

/// Adds the rounded weights to the engine, and leaves those that they replace unread. The products
/// of the layers that are `quantized` multiply codes, and so need no rounding.
void lower_precision(ir::Engine& engine, const Precision& precision,
                     const std::set<std::string>& quantized);

}  // namespace ingot::aot
