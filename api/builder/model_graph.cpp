#include "api/builder/model_graph.h"

#include <set>

#include "aot/onnx/structure.h"

namespace ingot::api {
namespace {

namespace onnx = aot::onnx;

std::string type_text(const ir::Tensor& tensor) {
  return fmt::format("{} [{}]", tensor.type, join(tensor.shape));
}

std::string type_text(const aot::ValueType& type) {
  const auto size_text = [](const aot::Dimension& d) {
    return d.size != aot::kDynamic ? std::to_string(d.size) : d.label.empty() ? "?" : d.label;
  };
  std::string element = "?";
  aot::Findings unknown_type;
  aot::attempt(&unknown_type, "", "",
               [&] { element = fmt::format("{}", ir::dtype_from_code(type.element)); });
  return type.shape ? fmt::format("{} [{}]", element, join(transformed(*type.shape, size_text)))
                    : element;
}

std::string attribute_text(const aot::Attribute& attribute) {
  constexpr int64_t kMostShown = 16;
  const auto listed = [&](const auto& items, const auto& show) {
    const int64_t count = std::min<int64_t>(std::ssize(items), kMostShown);
    return fmt::format("[{}{}]", join(transformed(part(items, 0, count), show)),
                       count < std::ssize(items) ? ", ..." : "");
  };
  const auto real = [](double x) { return fmt::format("{}", static_cast<float>(x)); };
  return std::visit(Match{[](int64_t x) { return std::to_string(x); },
                          [&](double x) { return real(x); }, [](const std::string& x) { return x; },
                          [&](const Ints& x) { return listed(x, std::identity()); },
                          [&](const aot::Reals& x) { return listed(x, real); },
                          [](const aot::Subgraph&) { return std::string("a graph"); },
                          [](const auto& x) { return type_text(x); }},
                    attribute);
}

class GraphReport {
 public:
  GraphReport(const onnx::Model& model, const LayerResults& results, const aot::Findings& findings)
      : model_(model), results_(results) {
    for (const auto& [name, types] : results) layers_.insert(name);
    for (const aot::Blocker& blocker : findings.blockers) layers_.insert(blocker.name);
  }

  Json write() && {
    add_block(model_);
    std::set<std::string_view> constants;
    for (const auto& [name, tensor] : model_.initializers) constants.insert(name);
    Json inputs = Json::array();
    for (const onnx::Input& input : model_.inputs) {
      if (!constants.contains(input.name)) inputs.push_back(input.name);
    }
    return {{"inputs", inputs},
            {"outputs", model_.outputs},
            {"values", std::move(values_)},
            {"nodes", std::move(nodes_)}};
  }

 private:
  void add_value(const std::string& name, const std::string& type) {
    values_.push_back({{"name", name}, {"type", type}});
  }

  /// Gives the places of its own nodes.
  std::vector<size_t> add_block(const onnx::Block& block) {
    for (const auto& [name, type] : block.inputs) add_value(name, type_text(type));
    for (const auto& [name, tensor] : block.initializers) add_value(name, type_text(tensor));
    return transformed(onnx::needed_in_order(block),
                       [&](const onnx::Node* node) { return add_node(*node); });
  }

  size_t add_node(const onnx::Node& node) {
    const auto members =
        transformed(node.blocks, [&](const onnx::Block& block) { return add_block(block); });
    ir::Names captures = node.captures;
    for (size_t i = 0; i < members.size(); ++i) {
      captures = concatenated(std::move(captures), node.blocks[i].outputs);
      for (const size_t member : members[i])
        nodes_[member].update({{"owner", nodes_.size()}, {"graph", node.blocks[i].attribute}});
    }
    const aot::Layer& layer = node.layer;
    const std::string& name = layer.name.empty() ? node.outputs[0] : layer.name;
    if (const auto found = results_.find(name); found != results_.end()) {
      for (size_t i = 0; i < std::min(found->second.size(), node.outputs.size()); ++i)
        add_value(node.outputs[i], found->second[i]);
    }
    const auto attributes = transformed(layer.attributes, [](const auto& attribute) {
      return attribute.first + " = " + attribute_text(attribute.second);
    });
    nodes_.push_back({{"name", name},
                      {"op", layer.op},
                      {"domain", layer.domain},
                      {"inputs", node.inputs},
                      {"outputs", node.outputs},
                      {"captures", captures},
                      {"attributes", attributes},
                      {"origins", origins_of(node, name)}});
    return nodes_.size() - 1;
  }

  /// The layers of a function are named after its call.
  [[nodiscard]] ir::Names origins_of(const onnx::Node& node, const std::string& name) const {
    ir::Names origins{name};
    if (onnx::function_of(node, model_) == nullptr) return origins;
    const std::string prefix = name + "/";
    for (auto i = layers_.lower_bound(prefix); i != layers_.end() && i->starts_with(prefix); ++i)
      origins.push_back(*i);
    return origins;
  }

  const onnx::Model& model_;
  const LayerResults& results_;
  std::set<std::string> layers_;
  Json values_ = Json::array();
  Json nodes_ = Json::array();
};

}  // namespace

Json graph_report(const onnx::Model& model, const LayerResults& results,
                  const aot::Findings& findings) {
  return GraphReport(model, results, findings).write();
}

}  // namespace ingot::api
