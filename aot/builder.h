// Turns layers into an engine. Each is lowered to the core graph as it is added, so that an error
// names the call that caused it, and leaves the builder as it was.
#pragma once

#include <set>

#include "aot/layer.h"
#include "aot/passes/precision.h"
#include "ir/engine.h"

namespace ingot::aot {

constexpr int64_t kDynamic = -1;

struct Dimension {
  int64_t size = kDynamic;
  std::string label{};  ///< For people. Dimensions with one label need not be equal.
};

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
  /// Scalars and short lists of integers become part of the graph; the rest are weights.
  ir::Value add_constant(const std::string& name, const ir::Tensor& tensor);
  ir::Values add_layer(const Layer& layer);
  void mark_output(const std::string& name, ir::Value value);
  void set_metadata(const std::string& key, const std::string& value);

  /// The value of a constant, if `value` is one.
  [[nodiscard]] std::optional<std::vector<ir::Element>> constant_elements(ir::Value value) const;
  ir::Graph& graph() { return engine_.graph; }

  [[nodiscard]] ir::Engine build(const BuildOptions& options = {}) const;

 private:
  ir::Engine engine_;
  std::set<std::string> symbols_;
  int64_t layer_count_ = 0;
};

}  // namespace ingot::aot
