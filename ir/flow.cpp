#include "ir/flow.h"

#include "ir/interpreter.h"
#include "ir/ops.h"
#include "support/error.h"

namespace ingot::ir {

Sym late_size(size_t id, std::string_view suffix) { return Sym::size(text("${}{}", id, suffix)); }

bool is_late(const Sym& size) {
  bool found = false;
  for_each_atom(size, [&](const Atom& atom) { found = found || atom.name.starts_with('$'); });
  return found;
}

Value loop_of(Value node) { return node->is<flow::Loop>() ? node : loop_of(node->inputs[0]); }

Values host_arithmetic(Value x) {
  constexpr size_t kMostNodes = 256;
  std::map<int, Value> found{{x->id, x}};
  for (Values unvisited{x}; !unvisited.empty();) {
    const Value node = unvisited.back();
    unvisited.pop_back();
    if (node->is<Input, Weight>() || node->is_flow() || !is_small(node->shape) ||
        found.size() > kMostNodes) {
      return {};
    }
    for (const Value input : node->inputs) {
      if (found.emplace(input->id, input).second) unvisited.push_back(input);
    }
  }
  return transformed(found, [](const auto& entry) { return entry.second; });
}

int64_t compute_on_host(const Values& arithmetic, const SymValues& sizes) {
  std::map<int, Array> arrays;
  for (const Value node : arithmetic) {
    const auto inputs = transformed(node->inputs, [&](Value x) { return arrays.at(x->id); });
    arrays[node->id] = interpret(*node, inputs, sizes);
  }
  return std::get<int64_t>(arrays.rbegin()->second.elements.at(0));
}

bool is_settled_early(Value node) {
  return node->is<Constraint>() ||
         (node->is<flow::Measure>() && !host_arithmetic(node->inputs[0]).empty());
}

bool is_straight(const Graph& graph) { return std::ranges::all_of(graph.flow(), is_settled_early); }

void assign(const Sym& size, int64_t value, SymValues& sizes) {
  const Atom* symbol = size.as_atom();
  if (symbol != nullptr && symbol->is_variable()) sizes[symbol->name] = value;
}

void assign(const flow::Measure& op, int64_t value, SymValues& sizes) {
  value = std::clamp(value, -kLargestSize, kLargestSize);
  assign(op.above, std::max<int64_t>(value, 0), sizes);
  assign(op.below, std::max<int64_t>(-value, 0), sizes);
}

void assign(const Shape& shape, const Ints& actual, SymValues& sizes) {
  for (size_t i = 0; i < shape.size(); ++i) {
    if (is_late(shape[i])) assign(shape[i], actual.at(i), sizes);
  }
}

std::optional<std::string> violation(const Constraint& constraint, const SymValues& sizes) {
  if (evaluate(constraint.condition, sizes) != 0) return std::nullopt;
  Constraint broken = constraint;
  for (Sym& value : broken.values) value = evaluate(value, sizes);
  return text("{}: {}", broken.subject, broken.explain());
}

void enforce(const Constraint& constraint, const SymValues& sizes) {
  if (const std::optional<std::string> reason = violation(constraint, sizes))
    fail(Fault::Argument, "the inputs do not fit the model. {}", *reason);
}

Ints trimmed(const flow::Trim& op, const Ints& shape, const SymValues& sizes) {
  const int64_t rank = std::ssize(shape);
  return part(shape, std::clamp<int64_t>(evaluate(op.count, sizes), 0, rank), rank);
}

Ints empty_stack_shape(Value stack, const SymValues& sizes) {
  Ints shape = transformed(stack->shape, [&](const Sym& size) {
    return is_late(size) ? 0 : std::max<int64_t>(evaluate(size, sizes), 0);
  });
  shape[0] = 0;
  return shape;
}

void check_stackable(Value repeat, const Ints& earlier, const Ints& now) {
  check(
      earlier == now,
      "the inputs do not fit the model. '{}' gathers a result from each trip, but one is [{}] and "
      "another [{}]",
      join(repeat->origins), join(earlier), join(now));
}

}  // namespace ingot::ir
