// Turns a model's nodes into layers, with local functions written out where they are called.
#pragma once

#include "aot/onnx/wire.h"

namespace ingot::aot::onnx {

using NamedValues = std::unordered_map<std::string, ir::Value>;

/// Adds the nodes that the model's outputs need, and gives those outputs.
ir::Values add_nodes(const Model& model, NamedValues given, Builder& builder);

}  // namespace ingot::aot::onnx
