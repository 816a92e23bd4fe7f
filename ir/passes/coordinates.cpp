#include "ir/passes/coordinates.h"

#include "ir/flow.h"

namespace ingot::ir {
namespace {

/// Null if `x` has several readers, or is an output.
Value only_reader(Value x, const NodeMap<Values>& users) {
  const Values& readers = users[x];
  const bool is_one = std::ranges::count(readers, readers.front()) == std::ssize(readers);
  return is_one ? readers.front() : Value();
}

/// Snake is x + sin²(αx) / α. Its result is as large as x, and so is as exact as x is.
bool is_in_snake(Value sine, const NodeMap<Values>& users) {
  Value next = only_reader(sine, users);
  while (next && (next->is(Opcode::Mul) || next->is(Opcode::Div))) next = only_reader(next, users);
  const Value angle = sine->inputs[0];
  return next && next->is(Opcode::Add) && angle->is(Opcode::Mul) &&
         std::ranges::find_first_of(next->inputs, angle->inputs) != next->inputs.end();
}

/// The inputs that `node` takes for positions, sizes or angles.
Values coordinates_of(Value node, const NodeMap<Values>& users) {
  using enum Opcode;
  const int64_t count = std::ssize(node->inputs);
  if (node->is<Gather, Sample, RoiAlign, Scatter>())
    return part(node->inputs, node->is<Scatter>() ? 2 : 1, count);
  const bool is_periodic = node->is(Sin) || node->is(Cos) || node->is(Tan);
  const bool takes_one = node->is<flow::Measure>() || (is_periodic && !is_in_snake(node, users));
  return takes_one ? node->inputs : Values();
}

/// All that is ever put in this slot of a loop, or on this stack.
Values contents_of(int64_t slot, Value loop, const NodeMap<Values>& users) {
  Values contents;
  if (slot < std::ssize(loop->inputs)) contents.push_back(loop->inputs[slot]);
  for (const Value user : users[loop]) {
    if (user && user->is<flow::Repeat>()) contents.push_back(user->inputs.at(slot + 1));
  }
  return contents;
}

/// The values whose digits those of `x` come from.
Values sources_of(Value x, const NodeMap<Values>& users) {
  if (const auto* op = x->as<flow::Carried>()) return contents_of(op->slot, loop_of(x), users);
  if (const auto* op = x->as<flow::Final>()) return contents_of(op->slot, loop_of(x), users);
  const bool predicts = is_product(x) && !is_shallow(x);
  const bool only_compares = x->type == DType::Bool || x->is<Sort, Nms>();
  return predicts || only_compares ? Values() : x->inputs;
}

Values outputs_named(const Names& names, const Graph& graph) {
  return transformed(names, [&](const std::string& name) {
    return graph.outputs()[graph.output_index(name)].value;
  });
}

NodeMap<bool> with_sources(Values unvisited, const Graph& graph, const NodeMap<Values>& users) {
  NodeMap<bool> is_found(graph);
  while (!unvisited.empty()) {
    const Value next = unvisited.back();
    unvisited.pop_back();
    if (is_found[next]) continue;
    is_found[next] = true;
    unvisited = concatenated(std::move(unvisited), sources_of(next, users));
  }
  return is_found;
}

}  // namespace

bool is_shallow(Value x) {
  if (!is_product(x)) return false;
  const Sym depth = x->is<Conv>()         ? product(part(x->inputs[1]->shape, 1, x->rank()))
                    : x->is<Recurrence>() ? x->dim(-1)
                                          : x->inputs[0]->dim(-1);
  return depth.range().high < kShallowestProduct;
}

NodeMap<bool> find_coordinates(const Graph& graph, const Names& outputs) {
  const NodeMap<Values> users = find_users(graph);
  Values unvisited = outputs_named(outputs, graph);
  for (const Value node : graph.live_nodes())
    unvisited = concatenated(std::move(unvisited), coordinates_of(node, users));

  return with_sources(std::move(unvisited), graph, users);
}

NodeMap<bool> find_exponents(const Graph& graph, const Names& outputs) {
  constexpr size_t kBias = 3;
  Values exponents = outputs_named(outputs, graph);
  for (const Value node : graph.live_nodes()) {
    const auto* norm = node->as<Normalize>();
    if (node->is(Opcode::Exp) ||
        (norm != nullptr && norm->norm != Norm::Standard && norm->norm != Norm::Rms))
      exponents.push_back(node->inputs[0]);
    if (node->is<Attention>() && node->inputs.size() > kBias)
      exponents.push_back(node->inputs[kBias]);
  }
  return with_sources(std::move(exponents), graph, find_users(graph));
}

}  // namespace ingot::ir
