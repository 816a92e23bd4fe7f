// ONNX's protobuf messages, decoded without copying weights. Only what Ingot trusts is kept:
// outputs' shapes and value_info are hints that real files get wrong.
#pragma once

#include <array>

#include "aot/request.h"

namespace ingot::aot::onnx {

struct NamedTensor {
  std::string name;
  ir::Tensor tensor;
};

struct Input {
  std::string name;
  ValueType type;
};

/// A domain, a name and an overload.
using Callee = std::array<std::string, 3>;

struct Block;

struct Node {
  Layer layer;  ///< Without its inputs and its opset.
  ir::Names inputs;
  ir::Names outputs;
  std::string overload;
  /// Attributes whose values are those of the enclosing function's, with the names of those.
  std::map<std::string, std::string> references;
  std::vector<Block> blocks;  ///< Attributes that are graphs.
  ir::Names captures;         ///< What those read from the scopes around them.
};

/// What a graph and a local function have in common.
struct Body {
  std::vector<Node> nodes;
  ir::Names outputs;
};

struct Function : Body {
  int64_t opset = 0;
  ir::Names inputs;
  ir::Names attributes;  ///< Those that have no default.
  Attributes defaults;
};

/// A graph: the model's, or a node's.
struct Block : Body {
  std::string attribute;
  std::vector<NamedTensor> initializers;
  std::vector<Input> inputs;
};

struct Model : Block {
  int64_t opset = 0;
  std::map<Callee, Function> functions;
  std::map<std::string, std::string> metadata;
  ir::Names external_data;  ///< Its files, from the model's folder.
};

/// External data is looked for in `folder`. Initializers are fetched only if it `loads_weights`.
Model decode_model(const SharedBytes& file, const std::string& folder, bool loads_weights);

/// A TensorProto alone, as in a .pb file.
NamedTensor decode_tensor(const SharedBytes& file, const std::string& folder);

}  // namespace ingot::aot::onnx
