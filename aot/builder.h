// Turns layers into an engine. Each is lowered to the core graph as it is added, so that an error
// names the call that caused it, and leaves the builder as it was.
#pragma once

#include <set>

#include "aot/layer.h"
#include "aot/passes/port_types.h"
#include "aot/passes/precision.h"
#include "aot/passes/quantize_activations.h"
#include "aot/plugin.h"
#include "ir/engine/engine.h"

namespace ingot::aot {

struct BuildOptions {
  /// Leaves out the values of floating-point weights.
  bool strip_weights = false;
  /// Each is OUTPUT=INPUT, where a * in both stands for the same text.
  ir::Names aliases{};
  Precision precision{};
  std::vector<ir::Profile> profiles{};
  PortTypes input_types{};
  PortTypes output_types{};
  /// What the weights of products are rounded to. Layers that the precision keeps are exempt.
  std::optional<ir::DType> codes{};
  /// See aot/passes/frames.h.
  ir::Names input_frames{};
  ir::Names output_frames{};
  /// If there are any, they are rounded too, and only the weights that they meet.
  ActivationRanges activations{};
  bool observes_activations = false;

  /// Whether the build may look at the values of weights of this type.
  [[nodiscard]] bool reads(ir::DType type) const;
};

/// Hears of a constant before its values are read to add a layer, or to add that constant itself.
using ReadListener = std::function<void(const ir::Tensor&)>;

class Builder {
 public:
  explicit Builder(ReadListener listener = {}) : listener_(std::move(listener)) {}

  ir::Value add_input(const std::string& name, ir::DType type, const std::vector<Dimension>& shape);
  ir::Value add_input(const std::string& name, ValueType type);
  /// Scalars and short lists of integers become part of the graph; the rest are weights.
  ir::Value add_constant(const std::string& wanted, const ir::Tensor& tensor);
  /// A weight whose values come with a refit.
  ir::Value add_placeholder(const std::string& name, ir::DType type, const Ints& shape);
  void add_plugin(const std::string& source);
  /// Null if the layer is not a plugin's.
  [[nodiscard]] const Plugin* plugin_for(const Layer& layer) const;
  /// Its own name, or else the one that it would get now.
  [[nodiscard]] std::string name_for(const Layer& layer) const;
  ir::Values add_layer(const Layer& layer);
  void mark_output(const std::string& name, ir::Value value);
  void set_metadata(const std::string& key, const std::string& value);

  /// By name. One that repeats another's has "#2", "#3" and so on after it.
  [[nodiscard]] const std::map<std::string, ir::Tensor>& constants() const { return constants_; }
  WeightReader weight_reader();
  /// Whether `x` is a constant whose bits are all zero. If so, no refit may change it.
  bool bake_if_zero(ir::Value x);
  ir::Graph& graph() { return engine_.graph; }

  [[nodiscard]] ir::Engine build(const BuildOptions& options = {}) const;

 private:
  ir::Values lower_within(const Layer& layer, const std::string& name, const std::string& subject);

  std::string name_constant(const std::string& wanted, const ir::Tensor& tensor);
  ir::Value add_weight(const std::string& name, const ir::Tensor& tensor);
  void will_read(const ir::Tensor& constant) const;
  void list_other_constants(ir::Engine& built) const;

  ReadListener listener_;
  ir::Engine engine_;
  std::map<std::string, ir::Tensor> constants_;
  std::map<std::string, int64_t> namesakes_;
  std::set<std::string> baked_;
  std::map<std::string, Plugin> plugins_;
  std::set<std::string> symbols_;
  int64_t layer_count_ = 0;
  std::pair<ir::Names, std::string>
      outer_;  ///< The origins of the layer whose graph is being added.
};

}  // namespace ingot::aot
