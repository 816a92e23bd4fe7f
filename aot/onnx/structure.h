// How a model's nodes hang together, whatever they compute.
#pragma once

#include "aot/onnx/wire.h"

namespace ingot::aot::onnx {

/// The nodes that the outputs need, in the file's order where that is a possible one.
std::vector<const Node*> needed_in_order(const Body& body);

/// Null if the node is an operator.
const Function* function_of(const Node& node, const Model& model);

/// Fails, quickly, if the model would be too large or too deep with all its calls written out.
void check_size(const Model& model);

}  // namespace ingot::aot::onnx
