#include "ir/graph.h"

#include <bit>
#include <ranges>

#include "support/error.h"

namespace ingot::ir {
namespace {

Digest node_digest(const Node& node) {
  Hasher hasher;
  hasher.add(name_of(node.op)).add(static_cast<int64_t>(node.type)).add(node.rank());
  for (const Sym& size : node.shape) hasher.add(size.digest());
  for (const Field& field : fields_of(node.op)) {
    hasher.add(field.text).add(std::ssize(field.elements));
    for (const Element& element : field.elements) {
      std::visit(Match{[&](const Sym& value) { hasher.add(value.digest()); },
                       [&](double value) { hasher.add(std::bit_cast<int64_t>(value)); }},
                 element);
    }
  }
  for (const Value input : node.inputs) hasher.add(input->digest);
  return hasher.digest();
}

size_t index_of(std::string_view name, const Names& names, std::string_view kind) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) {
    fail(Fault::Argument, "there is no {} '{}'; the {}s are: {}", kind, name, kind, join(names));
  }
  return found - names.begin();
}

}  // namespace

std::string Constraint::explain() const {
  std::string result = message;
  size_t position = 0;
  for (const Sym& value : values) {
    position = result.find("{}", position);
    if (position == std::string::npos) break;
    result.replace(position, 2, to_string(value));
  }
  return result;
}

Graph& Graph::operator=(Graph&& other) noexcept {
  nodes_ = std::move(other.nodes_);
  by_digest_ = std::move(other.by_digest_);
  inputs_ = std::move(other.inputs_);
  outputs_ = std::move(other.outputs_);
  constraints_ = std::move(other.constraints_);
  conditions_ = std::move(other.conditions_);
  for (Node& node : nodes_) node.graph = this;
  return *this;
}

Value Graph::add(Node node) {
  node.digest = node_digest(node);
  if (const auto found = by_digest_.find(node.digest); found != by_digest_.end()) {
    return found->second;
  }
  verify(node);
  if (const Value simpler = simplify(node, *this)) return by_digest_[node.digest] = simpler;
  node.graph = this;
  node.id = static_cast<int>(nodes_.size());
  node.origins = origins_;
  const Node& added = nodes_.emplace_back(std::move(node));
  return by_digest_[added.digest] = Value(added);
}

Value Graph::add_input(std::string name, DType type, Shape shape) {
  for (const Value input : inputs_) {
    check(input->as<Input>()->name != name, "two inputs are named '{}'", name);
  }
  return inputs_.emplace_back(add({Input{std::move(name)}, type, std::move(shape), {}}));
}

void Graph::add_output(std::string name, Value value) {
  for (const Output& output : outputs_)
    check(output.name != name, "two outputs are named '{}'", name);
  outputs_.push_back({std::move(name), value});
}

void Graph::require(const Sym& condition, std::string message, Syms values) {
  if (condition != 1) require({condition, subject_, std::move(message), std::move(values)});
}

void Graph::require(Constraint constraint) {
  if (constraint.condition == 0) throw Error(Fault::Argument, constraint.explain());
  if (constraint.condition != 1 && conditions_.insert(constraint.condition.digest()).second) {
    constraints_.push_back(std::move(constraint));
  }
}

void Graph::truncate_constraints(size_t count) {
  for (; constraints_.size() > count; constraints_.pop_back()) {
    conditions_.erase(constraints_.back().condition.digest());
  }
}

void Graph::set_origins(Names origins, std::string subject) {
  origins_ = std::move(origins);
  subject_ = std::move(subject);
}

void Graph::add_origins(Value value, const Names& origins) {
  Names& known = nodes_[value->id].origins;
  for (const std::string& origin : origins) {
    if (!contains(known, origin)) known.push_back(origin);
  }
}

size_t Graph::input_index(std::string_view name) const {
  return index_of(name, input_names(), "input");
}

size_t Graph::output_index(std::string_view name) const {
  return index_of(name, output_names(), "output");
}

Names Graph::input_names() const {
  return transformed(inputs_, [](Value input) { return input->as<Input>()->name; });
}

Names Graph::output_names() const {
  return transformed(outputs_, [](const Output& output) { return output.name; });
}

Values Graph::live_nodes() const {
  NodeMap<bool> live(*this);
  for (const Value input : inputs_) live[input] = true;
  for (const Output& output : outputs_) live[output.value] = true;
  Values result;
  for (const Node& node : std::views::reverse(nodes_)) {
    if (!live[Value(node)]) continue;
    result.emplace_back(node);
    for (const Value input : node.inputs) live[input] = true;
  }
  std::ranges::reverse(result);
  return result;
}

NodeMap<Values> find_users(const Graph& graph) {
  NodeMap<Values> users(graph);
  for (const Value node : graph.live_nodes()) {
    for (const Value input : node->inputs) users[input].push_back(node);
  }
  for (const Output& output : graph.outputs()) users[output.value].emplace_back();
  return users;
}

}  // namespace ingot::ir
