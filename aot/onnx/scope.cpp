#include "aot/onnx/scope.h"

#include "aot/onnx/structure.h"
#include "aot/operators.h"

namespace ingot::aot::onnx {
namespace {

/// Ends a layer one of whose graphs holds a blocker, which has been noted.
struct Blocked : std::exception {};

/// The names within the model's graph, one call of a function, or one of a node's graphs.
class Scope {
 public:
  /// What such a graph takes over from the scope around it, and a call sets anew.
  struct Setting {
    const Model& model;
    Builder& builder;
    Findings* findings;
    int64_t opset;
    Attributes attributes{};
    std::string prefix{};
  };

  Scope(Setting setting, NamedSlots given, const Scope* outer = nullptr)
      : setting_(std::move(setting)), slots_(std::move(given)), outer_(outer) {}

  Slots add(const Body& body) && {
    for (const Node* node : needed_in_order(body)) {
      const Layer layer = layer_of(*node);
      Slots outputs(layer.output_count);
      attempt(setting_.findings, layer.name, layer.op, [&] { outputs = add(*node, layer); });
      for (int64_t i = 0; i < layer.output_count; ++i) slots_[node->outputs[i]] = outputs[i];
    }
    return find_all(body.outputs);
  }

 private:
  /// Without its inputs.
  [[nodiscard]] Layer layer_of(const Node& node) const {
    Layer layer = node.layer;
    layer.opset = setting_.opset;
    for (const auto& [name, outer] : node.references) {
      if (setting_.attributes.contains(outer))
        layer.attributes.emplace(name, setting_.attributes.at(outer));
    }
    layer.output_count = std::ssize(node.outputs);
    while (node.outputs[layer.output_count - 1].empty() && layer.op != "Split")
      --layer.output_count;
    layer.name = setting_.prefix + (layer.name.empty() ? node.outputs[0] : layer.name);
    return layer;
  }

  Slots add(const Node& node, Layer layer) {
    const Slots inputs = find_all(node.inputs);
    if (const Function* function = function_of(node, setting_.model)) {
      check(node.blocks.empty(), "{} '{}' takes no graph as an attribute", layer.op, layer.name);
      return call(*function, layer, inputs);
    }
    check_operator(layer);
    std::set<const Block*> visited;
    for (const Block& block : node.blocks)
      layer.attributes.emplace(block.attribute, subgraph(block, visited));
    for (const Slot& input : inputs) {
      if (!input) return skip(node, layer, visited);
      layer.inputs.push_back(*input);
    }
    try {
      const ir::Values outputs = setting_.builder.add_layer(layer);
      return {outputs.begin(), outputs.end()};
    } catch (const Blocked&) {
      return skip(node, layer, visited);
    }
  }

  Subgraph subgraph(const Block& block, std::set<const Block*>& visited) {
    return {std::ssize(block.inputs), std::ssize(block.outputs), [&](const ir::Values& inputs) {
              visited.insert(&block);
              return transformed(add_block(block, {inputs.begin(), inputs.end()}),
                                 [&](const Slot& output) {
                                   if (!output) throw Blocked();
                                   check(static_cast<bool>(*output),
                                         "an output of its {} has no name", block.attribute);
                                   return *output;
                                 });
            }};
  }

  Slots add_block(const Block& block, const Slots& inputs) {
    NamedSlots given;
    for (const auto& [name, tensor] : block.initializers)
      given[name] = setting_.builder.add_constant(name, tensor);
    for (size_t i = 0; i < inputs.size(); ++i) given[block.inputs[i].name] = inputs[i];
    return Scope(setting_, std::move(given), this).add(block);
  }

  void check_operator(const Layer& layer) const {
    if (setting_.builder.plugin_for(layer) != nullptr) return;
    try {
      find_operator(layer);
    } catch (const Error& error) {
      fail(error.fault(), "{} '{}': {}", layer.op, layer.name, error.what());
    }
  }

  /// What its graphs hold is still checked, as far as that can be done without their inputs.
  Slots skip(const Node& node, const Layer& layer, const std::set<const Block*>& visited) {
    for (const Block& block : node.blocks) {
      if (!visited.contains(&block)) add_block(block, Slots(block.inputs.size()));
    }
    ++setting_.findings->unchecked;
    return Slots(layer.output_count);
  }

  Slots call(const Function& function, const Layer& layer, const Slots& inputs) {
    check(inputs.size() <= function.inputs.size() &&
              layer.output_count <= std::ssize(function.outputs),
          "{} '{}' has more inputs or outputs than its function", layer.op, layer.name);
    NamedSlots arguments;
    for (size_t i = 0; i < function.inputs.size(); ++i) {
      arguments[function.inputs[i]] = i < inputs.size() ? inputs[i] : ir::Value();
    }
    Setting inner = setting_;
    inner.opset = function.opset;
    inner.prefix = layer.name + "/";
    inner.attributes = function.defaults;
    for (const auto& [name, attribute] : layer.attributes) {
      check(inner.attributes.contains(name) || contains(function.attributes, name),
            "{} '{}': its function has no attribute '{}'", layer.op, layer.name, name);
      inner.attributes.insert_or_assign(name, attribute);
    }
    return Scope(std::move(inner), std::move(arguments)).add(function);
  }

  [[nodiscard]] Slots find_all(const ir::Names& names) const {
    return transformed(names, [&](const std::string& name) { return find(name); });
  }

  [[nodiscard]] Slot find(const std::string& name) const {
    if (name.empty()) return ir::Value();
    for (const Scope* scope = this; scope != nullptr; scope = scope->outer_) {
      if (const auto found = scope->slots_.find(name); found != scope->slots_.end())
        return found->second;
    }
    fail(Fault::File, "nothing in it computes '{}{}'", setting_.prefix, name);
  }

  Setting setting_;
  NamedSlots slots_;
  const Scope* outer_;
};

}  // namespace

Slots add_nodes(const Model& model, NamedSlots given, Builder& builder, Findings* findings) {
  check_size(model);
  return Scope({model, builder, findings, model.opset}, std::move(given)).add(model);
}

}  // namespace ingot::aot::onnx
