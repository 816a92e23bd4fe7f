// Turns a model's nodes into layers. Local functions are written out where they are called.
#pragma once

#include "aot/onnx/findings.h"
#include "aot/onnx/wire.h"

namespace ingot::aot::onnx {

/// What a name stands for: nothing if a blocker lies before it, and a null value for an input that
/// a caller left out.
using Slot = std::optional<ir::Value>;
using Slots = std::vector<Slot>;
using NamedSlots = std::unordered_map<std::string, Slot>;

/// Adds the nodes that the model's outputs need, and gives those outputs. `findings` may be null.
Slots add_nodes(const Model& model, NamedSlots given, Builder& builder, Findings* findings);

}  // namespace ingot::aot::onnx
