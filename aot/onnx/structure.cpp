#include "aot/onnx/structure.h"

#include <queue>

#include "support/error.h"

namespace ingot::aot::onnx {
namespace {

/// A few functions that each call the next twice would otherwise never end.
constexpr int64_t kMostNodes = 2'000'000;

class Census {
 public:
  explicit Census(const Model& model) : model_(model) {}

  struct Size {
    int64_t nodes = 0;
    int64_t depth = 0;
  };

  Size of(const Body& body, int64_t outer_depth = 0) {
    if (const auto known = sizes_.find(&body); known != sizes_.end()) return known->second;
    Size size{std::ssize(body.nodes), 0};
    for (const Node& node : body.nodes) {
      for (const Body* nested : bodies_within(node)) {
        const Size inner = outer_depth < kDeepestNesting ? of(*nested, outer_depth + 1) : Size();
        size = {size.nodes + inner.nodes, std::max(size.depth, inner.depth + 1)};
        check(outer_depth + size.depth <= kDeepestNesting,
              "'{}' calls itself, or lies over {} calls and branches deep", node.layer.op,
              kDeepestNesting);
      }
    }
    if (size.nodes > kMostNodes) {
      fail(Fault::Unsupported, "it has over {} nodes: split it into smaller models", kMostNodes);
    }
    return sizes_[&body] = size;
  }

 private:
  [[nodiscard]] std::vector<const Body*> bodies_within(const Node& node) const {
    if (const Function* function = function_of(node, model_)) return {function};
    return transformed(node.blocks, [](const Block& block) -> const Body* { return &block; });
  }

  const Model& model_;
  std::unordered_map<const Body*, Size> sizes_;
};

}  // namespace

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
    for (const std::string& name :
         concatenated(body.nodes[node].inputs, body.nodes[node].captures)) {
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

const Function* function_of(const Node& node, const Model& model) {
  const auto found = model.functions.find({node.layer.domain, node.layer.op, node.overload});
  return found == model.functions.end() ? nullptr : &found->second;
}

void check_size(const Model& model) { Census(model).of(model); }

}  // namespace ingot::aot::onnx
