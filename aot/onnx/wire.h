// ONNX's protobuf messages, decoded without copying weights. Only what Ingot trusts is kept:
// outputs' shapes and value_info are hints that real files get wrong.
#pragma once

#include "aot/builder.h"

namespace ingot::aot::onnx {

struct NamedTensor {
  std::string name;
  ir::Tensor tensor;
};

struct Input {
  std::string name;
  int64_t type = 0;  ///< Zero for something that is not a tensor.
  std::optional<std::vector<Dimension>> shape;
};

struct Node {
  Layer layer;  ///< Without its inputs and its opset.
  ir::Names inputs;
  ir::Names outputs;
};

struct Model {
  int64_t opset = 0;
  std::vector<Node> nodes;
  std::vector<NamedTensor> initializers;
  std::vector<Input> inputs;
  ir::Names outputs;
  std::map<std::string, std::string> metadata;
};

/// External data is looked for in `folder`.
Model decode_model(const SharedBytes& file, const std::string& folder);

/// A TensorProto alone, as in a .pb file.
NamedTensor decode_tensor(const SharedBytes& file, const std::string& folder);

}  // namespace ingot::aot::onnx
