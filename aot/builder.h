// Turns layers into an engine. Each is lowered to the core graph as it is added, so that an error
// names the call that caused it, and leaves the builder as it was.
#pragma once

#include <set>

#include "aot/layer.h"
#include "aot/passes/precision.h"
#include "ir/engine.h"

namespace ingot::aot {

struct BuildOptions {
  /// Leaves out the values of floating-point weights.
  bool strip_weights = false;
  /// Each is OUTPUT=INPUT, where a * in both stands for the same text.
  ir::Names aliases{};
  Precision precision{};
};

class Builder {
 public:
  ir::Value add_input(const std::string& name, ir::DType type, const std::vector<Dimension>& shape);
  ir::Value add_input(const std::string& name, ValueType type);
  /// Scalars and short lists of integers become part of the graph; the rest are weights.
  ir::Value add_constant(const std::string& name, const ir::Tensor& tensor);
  ir::Values add_layer(const Layer& layer);
  void mark_output(const std::string& name, ir::Value value);
  void set_metadata(const std::string& key, const std::string& value);

  [[nodiscard]] const std::vector<ir::Tensor>& weights() const { return engine_.weights; }
  ir::Graph& graph() { return engine_.graph; }

  [[nodiscard]] ir::Engine build(const BuildOptions& options = {}) const;

 private:
  ir::Values lower_within(const Layer& layer, const std::string& name, const std::string& subject);

  ir::Engine engine_;
  std::set<std::string> symbols_;
  int64_t layer_count_ = 0;
  std::pair<ir::Names, std::string>
      outer_;  ///< The origins of the layer whose graph is being added.
};

}  // namespace ingot::aot
