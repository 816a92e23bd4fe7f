#include "aot/onnx/scope.h"

#include "aot/onnx/structure.h"

namespace ingot::aot::onnx {
namespace {

/// The names within the model's graph, one call of a function, or one of a node's graphs.
class Scope {
 public:
  /// What such a graph takes over from the scope around it, and a call sets anew.
  struct Setting {
    const Model& model;
    Network& network;
    int64_t opset;
    Attributes attributes{};
    std::string prefix{};
  };

  Scope(Setting setting, NamedIds given, const Scope* outer = nullptr)
      : setting_(std::move(setting)), ids_(std::move(given)), outer_(outer) {}

  Ints add(const Body& body) && {
    Network& network = setting_.network;
    for (const Node* node : needed_in_order(body)) {
      const Layer layer = layer_of(*node);
      Ints outputs;
      attempt(network.findings(), layer.name, layer.op, [&] { outputs = add(*node, layer); });
      outputs.resize(layer.output_count, outputs.empty() ? network.blocked() : 0);
      for (int64_t i = 0; i < layer.output_count; ++i) ids_[node->outputs[i]] = outputs[i];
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

  Ints add(const Node& node, const Layer& layer) {
    request::Layer request{layer, find_all(node.inputs)};
    if (const Function* function = function_of(node, setting_.model)) {
      check(node.blocks.empty(), "{} '{}' takes no graph as an attribute", layer.op, layer.name);
      return call(*function, layer, request.inputs);
    }
    for (const Block& block : node.blocks) {
      if (!layer.attributes.contains(block.attribute))
        request.graphs.emplace(block.attribute, add_graph(block, layer));
    }
    return setting_.network.submit(std::move(request));
  }

  Id add_graph(const Block& block, const Layer& owner) {
    Network& network = setting_.network;
    const Ints inputs = network.submit(request::BeginGraph{std::ssize(block.inputs)});
    Ints outputs;
    try {
      NamedIds given;
      for (const auto& [name, tensor] : block.initializers)
        given[name] = network.submit(request::Constant{name, tensor})[0];
      for (size_t i = 0; i < inputs.size(); ++i) {
        const Input& input = block.inputs[i];
        const bool is_loops_own = owner.op == "Loop" && i < 2;
        given[input.name] = is_loops_own ? in_declared_rank(inputs[i], input, owner) : inputs[i];
      }
      outputs = Scope(setting_, std::move(given), this).add(block);
    } catch (const Error&) {
      network.submit(request::EndGraph{});
      throw;
    }
    return network.submit(request::EndGraph{outputs})[0];
  }

  /// A Loop makes its counter and its condition itself, so only its body says what rank they have.
  Id in_declared_rank(Id element, const Input& input, const Layer& loop) {
    if (!input.type.shape || input.type.shape->empty()) return element;
    const std::vector<ir::Scalar> ones(input.type.shape->size(), int64_t{1});
    const ir::Tensor shape = ir::Tensor::of(ir::DType::Int64, {std::ssize(ones)}, ones);
    const std::string name = loop.name + "/" + input.name;
    Network& network = setting_.network;
    const Ints inputs{element, network.submit(request::Constant{name + ".shape", shape})[0]};
    const Layer reshape{.op = "Reshape", .inputs = {}, .name = name, .opset = loop.opset};
    return network.submit(request::Layer{reshape, inputs})[0];
  }

  Ints call(const Function& function, const Layer& layer, const Ints& inputs) {
    check(inputs.size() <= function.inputs.size() &&
              layer.output_count <= std::ssize(function.outputs),
          "{} '{}' has more inputs or outputs than its function", layer.op, layer.name);
    NamedIds arguments;
    for (size_t i = 0; i < function.inputs.size(); ++i) {
      arguments[function.inputs[i]] = i < inputs.size() ? inputs[i] : 0;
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

  [[nodiscard]] Ints find_all(const ir::Names& names) const {
    return transformed(names, [&](const std::string& name) { return find(name); });
  }

  [[nodiscard]] Id find(const std::string& name) const {
    if (name.empty()) return 0;
    for (const Scope* scope = this; scope != nullptr; scope = scope->outer_) {
      if (const auto found = scope->ids_.find(name); found != scope->ids_.end())
        return found->second;
    }
    fail(Fault::File, "nothing in it computes '{}{}'", setting_.prefix, name);
  }

  Setting setting_;
  NamedIds ids_;
  const Scope* outer_;
};

}  // namespace

Ints add_nodes(const Model& model, NamedIds given, Network& network) {
  check_size(model);
  return Scope({model, network, model.opset}, std::move(given)).add(model);
}

}  // namespace ingot::aot::onnx
