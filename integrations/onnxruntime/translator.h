// Walks ONNX Runtime's nodes into a builder.
#pragma once

#include "ingot/builder.hpp"
#include "integrations/onnxruntime/settings.h"

namespace ingot::ort {

/// Its inputs, and the values that its graphs read from around it.
std::vector<Ort::ConstValueInfo> values_read_by(Ort::ConstNode node);
bool is_tensor(Ort::ConstValueInfo value);

class Translator {
 public:
  explicit Translator(Ort::ConstGraph graph);

  /// What it reads and no earlier node has made becomes a constant or an input, by its own name.
  /// If Ingot cannot take the node this fails, but those inputs stay.
  void add(Ort::ConstNode node);
  void mark_output(const std::string& name);
  [[nodiscard]] Engine build(const Settings& settings) const;

 private:
  Value find(Ort::ConstValueInfo value);
  Value add_input(Ort::ConstValueInfo value);
  Value add_constant(Ort::ConstValueInfo value);
  Subgraph add_graph(Ort::ConstGraph graph, const Layer& owner);
  Value in_declared_rank(Value element, Ort::ConstValueInfo input);

  Builder builder_;
  int64_t opset_ = 0;
  bool trusts_inner_sizes_ = true;
  std::vector<Port> inputs_;
  /// The values by name, from the outermost graph inwards.
  std::vector<std::map<std::string, Value>> scopes_{1};
};

}  // namespace ingot::ort
