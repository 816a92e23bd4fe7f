#include "aot/onnx/scope.h"

#include <queue>

#include "support/error.h"

namespace ingot::aot::onnx {
namespace {

constexpr int64_t kDeepestCall = 100;
/// A few functions that each call the next twice would otherwise never end.
constexpr int64_t kMostNodes = 2'000'000;

/// The nodes that the outputs need, in the file's order where that is a possible one.
std::vector<const Node*> needed_in_order(const Body& body) {
  std::unordered_map<std::string_view, size_t> producers;
  for (size_t i = 0; i < body.nodes.size(); ++i) {
    for (const std::string& name : body.nodes[i].outputs) {
      check(name.empty() || producers.emplace(name, i).second, "two nodes compute '{}'", name);
    }
  }
  std::vector<std::vector<size_t>> readers(body.nodes.size());
  std::map<size_t, int64_t> waiting_for;  // For each needed node.
  std::vector<size_t> unvisited;
  const auto need = [&](const std::string& name) -> std::optional<size_t> {
    const auto found = producers.find(name);
    if (found == producers.end()) return std::nullopt;
    if (waiting_for.emplace(found->second, 0).second) unvisited.push_back(found->second);
    return found->second;
  };
  for (const std::string& name : body.outputs) need(name);

  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
  while (!unvisited.empty()) {
    const size_t node = unvisited.back();
    unvisited.pop_back();
    for (const std::string& name : body.nodes[node].inputs) {
      if (const std::optional<size_t> producer = need(name)) {
        readers[*producer].push_back(node);
        ++waiting_for[node];
      }
    }
    if (waiting_for[node] == 0) ready.push(node);
  }

  std::vector<const Node*> order;
  while (!ready.empty()) {
    const size_t node = ready.top();
    ready.pop();
    order.push_back(&body.nodes[node]);
    for (const size_t reader : readers[node]) {
      if (--waiting_for[reader] == 0) ready.push(reader);
    }
  }
  check(order.size() == waiting_for.size(), "its nodes form a cycle");
  return order;
}

Callee callee_of(const Node& node) { return {node.layer.domain, node.layer.op, node.overload}; }

/// Counts nodes with all calls written out, without writing them out.
class Census {
 public:
  explicit Census(const Model& model) : model_(model) {}

  struct Size {
    int64_t nodes = 0;
    int64_t depth = 0;
  };

  Size of(const Body& body, int64_t callers = 0) {
    if (const auto known = sizes_.find(&body); known != sizes_.end()) return known->second;
    Size size{std::ssize(body.nodes), 0};
    for (const Node& node : body.nodes) {
      const auto called = model_.functions.find(callee_of(node));
      if (called == model_.functions.end()) continue;
      const Size inner = callers < kDeepestCall ? of(called->second, callers + 1) : Size();
      size = {size.nodes + inner.nodes, std::max(size.depth, inner.depth + 1)};
      check(callers + size.depth <= kDeepestCall,
            "the function '{}' calls itself, or lies over {} calls deep", node.layer.op,
            kDeepestCall);
    }
    if (size.nodes > kMostNodes) {
      fail(Fault::Unsupported, "it has over {} nodes: split it into smaller models", kMostNodes);
    }
    return sizes_[&body] = size;
  }

 private:
  const Model& model_;
  std::unordered_map<const Body*, Size> sizes_;
};

/// The names within the model's graph, or within one call of a function.
class Scope {
 public:
  Scope(const Model& model, Builder& builder, NamedValues given, Attributes attributes = {},
        std::string prefix = {})
      : model_(model),
        builder_(builder),
        values_(std::move(given)),
        attributes_(std::move(attributes)),
        prefix_(std::move(prefix)) {}

  ir::Values add(const Body& body) && {
    for (const Node* node : needed_in_order(body)) {
      const Layer layer = layer_of(*node, body.opset);
      const auto called = model_.functions.find(callee_of(*node));
      const ir::Values outputs = called == model_.functions.end() ? builder_.add_layer(layer)
                                                                  : call(called->second, layer);
      for (int64_t i = 0; i < layer.output_count; ++i) values_[node->outputs[i]] = outputs[i];
    }
    return transformed(body.outputs, [&](const std::string& name) { return value(name); });
  }

 private:
  [[nodiscard]] Layer layer_of(const Node& node, int64_t opset) const {
    Layer layer = node.layer;
    layer.opset = opset;
    layer.inputs = transformed(node.inputs, [&](const std::string& name) {
      return name.empty() ? ir::Value() : value(name);
    });
    for (const auto& [name, outer] : node.references) {
      if (attributes_.contains(outer)) layer.attributes.emplace(name, attributes_.at(outer));
    }
    layer.output_count = std::ssize(node.outputs);
    while (node.outputs[layer.output_count - 1].empty() && layer.op != "Split")
      --layer.output_count;
    layer.name = prefix_ + (layer.name.empty() ? node.outputs[0] : layer.name);
    return layer;
  }

  ir::Values call(const Function& function, const Layer& layer) {
    check(layer.inputs.size() <= function.inputs.size() &&
              layer.output_count <= std::ssize(function.outputs),
          "{} '{}' has more inputs or outputs than its function", layer.op, layer.name);
    NamedValues arguments;
    for (size_t i = 0; i < function.inputs.size(); ++i) {
      arguments[function.inputs[i]] = i < layer.inputs.size() ? layer.inputs[i] : ir::Value();
    }
    Attributes attributes = function.defaults;
    for (const auto& [name, attribute] : layer.attributes) {
      check(attributes.contains(name) || contains(function.attributes, name),
            "{} '{}': its function has no attribute '{}'", layer.op, layer.name, name);
      attributes.insert_or_assign(name, attribute);
    }
    return Scope(model_, builder_, std::move(arguments), std::move(attributes), layer.name + "/")
        .add(function);
  }

  [[nodiscard]] ir::Value value(const std::string& name) const {
    const auto found = values_.find(name);
    if (found == values_.end()) fail(Fault::File, "nothing in it computes '{}{}'", prefix_, name);
    return found->second;
  }

  const Model& model_;
  Builder& builder_;
  NamedValues values_;  ///< A null one is an input that the caller left out.
  Attributes attributes_;
  std::string prefix_;
};

}  // namespace

ir::Values add_nodes(const Model& model, NamedValues given, Builder& builder) {
  Census(model).of(model);
  return Scope(model, builder, std::move(given)).add(model);
}

}  // namespace ingot::aot::onnx
