#include "aot/onnx/scope.h"

#include "aot/onnx/structure.h"
#include "aot/operators.h"

namespace ingot::aot::onnx {
namespace {

bool is_if(const Layer& layer) {
  return layer.op == "If" && (layer.domain.empty() || layer.domain == "ai.onnx");
}

/// The names within the model's graph, one call of a function, or one branch.
class Scope {
 public:
  /// What a branch takes over from the scope around it, and a call sets anew.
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
    if (is_if(layer)) return branch(node, layer, inputs);
    const Function* function = function_of(node, setting_.model);
    if (function == nullptr) check_operator(layer);
    check(node.blocks.empty(), "{} '{}' takes no graph as an attribute", layer.op, layer.name);
    if (function != nullptr) return call(*function, layer, inputs);
    for (const Slot& input : inputs) {
      if (!input) return skip(layer);
      layer.inputs.push_back(*input);
    }
    const ir::Values outputs = setting_.builder.add_layer(layer);
    return {outputs.begin(), outputs.end()};
  }

  static void check_operator(const Layer& layer) {
    try {
      find_operator(layer);
    } catch (const Error& error) {
      fail(error.fault(), "{} '{}': {}", layer.op, layer.name, error.what());
    }
  }

  Slots skip(const Layer& layer) {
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

  Slots branch(const Node& node, const Layer& layer, const Slots& inputs) {
    check(inputs.size() == 1 && layer.attributes.empty() && node.blocks.size() == 2,
          "If '{}' must have a condition, two branches and nothing else", layer.name);
    const Slot& condition = inputs[0];
    if (!condition) return skip(layer);
    const std::string taken = holds(*condition, layer) ? "then_branch" : "else_branch";
    const auto block = std::ranges::find(node.blocks, taken, &Block::attribute);
    check(block != node.blocks.end() && block->inputs.empty() &&
              block->outputs.size() == node.outputs.size(),
          "If '{}' needs a {} with no inputs and {} outputs", layer.name, taken,
          node.outputs.size());
    NamedSlots constants;
    for (const auto& [name, tensor] : block->initializers)
      constants[name] = setting_.builder.add_constant(name, tensor);
    return Scope(setting_, std::move(constants), this).add(*block);
  }

  [[nodiscard]] bool holds(ir::Value condition, const Layer& layer) const {
    check(condition && condition->type == DType::Bool && product(condition->shape) == 1,
          "If '{}' needs one bool as its condition", layer.name);
    const auto elements = setting_.builder.constant_elements(condition);
    if (!elements) {
      fail(Fault::Unsupported,
           "If '{}' depends on data, which is not supported: export each branch as a model, or "
           "compute both and choose with Where",
           layer.name);
    }
    const Sym& truth = std::get<Sym>(elements->front());
    if (!truth.is_constant()) {
      fail(Fault::Unsupported, "If '{}' asks whether {}: give the inputs a shape that settles it",
           layer.name, truth);
    }
    return truth != 0;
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
