#include "ir/graph.h"

#include <bit>
#include <ranges>

#include "ir/flow.h"
#include "support/error.h"
#include "support/progress.h"

namespace ingot::ir {
namespace {

Digest node_digest(const Node& node) {
  Hasher hasher;
  // The first to ask speaks for all.
  if (const auto* op = node.as<Constraint>()) return hasher.add(op->condition.digest()).digest();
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

AttentionInputs AttentionInputs::of(const Values& inputs) {
  if (inputs.size() == 5 && inputs[4]->type == DType::Int32) return of(part(inputs, 0, 4));
  const bool has_places = inputs.size() > 4;
  return {inputs[0],
          inputs[1],
          inputs[2],
          inputs.size() % 2 == 0 ? inputs[3] : Value(),
          has_places ? inputs.end()[-2] : Value(),
          has_places ? inputs.back() : Value()};
}

Values AttentionInputs::list() const {
  Values inputs{q, k, v, bias, first_place, valid_keys};
  std::erase(inputs, Value());
  return inputs;
}

Graph& Graph::operator=(Graph&& other) noexcept {
  nodes_ = std::move(other.nodes_);
  by_digest_ = std::move(other.by_digest_);
  digests_ = std::move(other.digests_);
  inputs_ = std::move(other.inputs_);
  input_places_ = std::move(other.input_places_);
  flow_ = std::move(other.flow_);
  outputs_ = std::move(other.outputs_);
  constraints_ = std::move(other.constraints_);
  conditions_ = std::move(other.conditions_);
  for (Node& node : nodes_) node.graph = this;
  return *this;
}

bool Graph::is_in_sight(Value value) const {
  Value scope = scope_;
  while (scope && scope != value->scope) scope = scope->scope;
  return scope == value->scope;
}

Value Graph::remember(const Digest& digest, Value value) {
  digests_.push_back(digest);
  return by_digest_[digest] = value;
}

Value Graph::add(Node node) {
  Stage::poll();
  node.digest = node_digest(node);
  const auto found = by_digest_.find(node.digest);
  if (found != by_digest_.end() && is_in_sight(found->second)) return found->second;
  node.scope = node.is_source() ? Value() : scope_;
  verify(node);
  if (const Value simpler = simplify(node, *this)) return remember(node.digest, simpler);
  node.graph = this;
  node.id = static_cast<int>(nodes_.size());
  node.origins = origins_;
  const Node& added = nodes_.emplace_back(std::move(node));
  if (added.is_flow()) flow_.emplace_back(added);
  return remember(added.digest, Value(added));
}

Value Graph::add_input(std::string name, DType type, Shape shape) {
  check(!input_places_.contains(name), "two inputs are named '{}'", name);
  const Value input = add({Input{name}, type, std::move(shape), {}});
  input_places_.emplace(std::move(name), inputs_.size());
  return inputs_.emplace_back(input);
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
  if (constraint.condition == 1 || conditions_.contains(constraint.condition.digest())) return;
  if (scope_ || is_data_dependent(constraint.condition) ||
      std::ranges::any_of(constraint.values, is_data_dependent)) {
    add({std::move(constraint), DType::Bool, {}, {}});
    return;
  }
  conditions_.insert(constraint.condition.digest());
  constraints_.push_back(std::move(constraint));
}

void Graph::undo(const Mark& mark) {
  for (; constraints_.size() > mark.constraints; constraints_.pop_back())
    conditions_.erase(constraints_.back().condition.digest());
  for (; digests_.size() > mark.digests; digests_.pop_back()) by_digest_.erase(digests_.back());
  for (; nodes_.size() > mark.nodes; nodes_.pop_back()) {
    if (nodes_.back().is_flow()) flow_.pop_back();
  }
  scope_ = mark.scope;
}

Sym Graph::new_size(size_t id, std::string_view suffix) const {
  return Sym::size(fmt::format("${}{}{}", size_prefix_, id, suffix));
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
  const auto found = input_places_.find(name);
  return found != input_places_.end() ? found->second : index_of(name, input_names(), "input");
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
  for (const Value root : concatenated(inputs_, flow_)) live[root] = true;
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
