// Turns a model's nodes into layers. Local functions are written out where they are called.
#pragma once

#include "aot/network.h"
#include "aot/onnx/wire.h"

namespace ingot::aot::onnx {

using NamedIds = std::unordered_map<std::string, Id>;

/// Adds the nodes that the model's outputs need, and gives those outputs.
Ints add_nodes(const Model& model, NamedIds given, Network& network);

}  // namespace ingot::aot::onnx
