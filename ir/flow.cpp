#include <bit>
#include <random>

#include "ir/flow.h"
#include "ir/interpreter/interpreter.h"
#include "ir/tensor.h"
#include "ir/vocabulary/ops.h"
#include "support/error.h"

namespace ingot::ir {
namespace {

/// Of 53 bits, so that any reader of JSON keeps it whole.
uint64_t fresh_seed() {
  std::random_device system;
  return std::uniform_int_distribution<uint64_t>(0, (uint64_t{1} << 53) - 1)(system);
}

}  // namespace

bool is_data_dependent(const Sym& size) {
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

Values early_flow(const Graph& graph) {
  const auto is_early = [](Value node) {
    return node->is<Constraint>() ||
           (node->is<flow::Measure>() && !host_arithmetic(node->inputs[0]).empty());
  };
  Values early;
  for (const Value node : graph.flow()) {
    if (node->is<flow::Collective, flow::Shard>()) continue;
    if (!is_early(node)) break;
    early.push_back(node);
  }
  return early;
}

int64_t ranks_of(const Graph& graph) {
  int64_t ranks = 1;
  for (const Value node : graph.flow()) {
    const int64_t own = std::visit(
        Match{[](const flow::Collective& op) { return op.ranks; },
              [](const flow::Shard& op) { return op.ranks; }, [&](const auto&) { return ranks; }},
        node->op);
    check(ranks == 1 || own == ranks,
          "one layer is for {} ranks, and another for {}: use one number", ranks, own);
    ranks = own;
  }
  return ranks;
}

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
    if (is_data_dependent(shape[i])) assign(shape[i], actual.at(i), sizes);
  }
}

std::optional<std::string> violation(const Constraint& constraint, const SymValues& sizes) {
  if (evaluate(constraint.condition, sizes) != 0) return std::nullopt;
  Constraint broken = constraint;
  for (Sym& value : broken.values) value = evaluate(value, sizes);
  return fmt::format("{}: {}", broken.subject, broken.explain());
}

void enforce(const Constraint& constraint, const SymValues& sizes) {
  if (const std::optional<std::string> reason = violation(constraint, sizes))
    fail(Fault::Argument, "{} {}", kMisfit, *reason);
}

Ints trimmed(const flow::Trim& op, const Ints& shape, const SymValues& sizes) {
  const int64_t rank = std::ssize(shape);
  return part(shape, std::clamp<int64_t>(evaluate(op.count, sizes), 0, rank), rank);
}

Ints empty_stack_shape(Value stack, const SymValues& sizes) {
  Ints shape = transformed(stack->shape, [&](const Sym& size) {
    return is_data_dependent(size) ? 0 : std::max<int64_t>(evaluate(size, sizes), 0);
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

Draws::Draws(const Graph& graph, uint64_t seed) {
  for (const Value node : graph.flow()) {
    if (const auto* op = node->as<flow::Draw>(); op != nullptr && op->follows_seed)
      followers_.push_back(node->id);
  }
  restart(seed);
}

Draws::Draws(const Graph& graph) : Draws(graph, fresh_seed()) {}

void Draws::restart(uint64_t seed) {
  // By Fibonacci hashing, so that seeds that lie close start far apart.
  constexpr int kSpareBits = 64 - std::countr_zero<uint64_t>(kLargestSize);
  const auto start = static_cast<int64_t>(seed * 0x9E37'79B9'7F4A'7C15 >> kSpareBits);
  seed_ = seed;
  for (const int64_t id : followers_) counts_[id] = start;
}

int64_t Draws::next(Value draw) { return counts_[draw->id]++ % kLargestSize; }

void check_input_shape(Value input, const Ints& shape) {
  const auto fits = [](const Sym& size, int64_t given) {
    return given >= size.range().low && given <= size.range().high;
  };
  if (!std::ranges::equal(input->shape, shape, fits)) {
    fail(Fault::Argument, "the input '{}' must have the shape {}, but was given [{}]",
         input->as<Input>()->name, input->shape, join(shape));
  }
  element_count(shape);
}

SymValues bind_sizes(const Graph& graph, const std::vector<Ints>& input_shapes) {
  SymValues sizes;
  Names dynamic_inputs;
  for (size_t i = 0; i < graph.inputs().size(); ++i) {
    const Value input = graph.inputs()[i];
    const Ints& shape = input_shapes.at(i);
    check_input_shape(input, shape);
    if (std::ranges::all_of(input->shape, &Sym::is_constant)) continue;
    dynamic_inputs.push_back(fmt::format("'{}' is [{}]", input->as<Input>()->name, join(shape)));
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (const Atom* symbol = input->shape[axis].as_atom()) sizes[symbol->name] = shape[axis];
    }
  }
  const auto require = [&](const Constraint& constraint) {
    if (const std::optional<std::string> reason = violation(constraint, sizes)) {
      fail(Fault::Argument, "the inputs' shapes do not fit the model ({}). {}",
           join(dynamic_inputs), *reason);
    }
  };
  std::ranges::for_each(graph.constraints(), require);
  for (const Value node : early_flow(graph)) {
    if (const auto* op = node->as<flow::Measure>()) {
      assign(*op, compute_on_host(host_arithmetic(node->inputs[0]), sizes), sizes);
    } else {
      require(*node->as<Constraint>());
    }
  }
  return sizes;
}

SymValues bind_named_sizes(const Graph& graph, const std::map<std::string, Ints>& shapes) {
  for (const auto& [name, shape] : shapes)
    check_input_shape(graph.inputs()[graph.input_index(name)], shape);
  return bind_sizes(
      graph, transformed(graph.inputs(), [&](Value input) {
        const std::string& name = input->as<Input>()->name;
        if (shapes.contains(name)) return shapes.at(name);
        check(std::ranges::all_of(input->shape, &Sym::is_constant),
              "the input '{}' is {}: give its shape, as NAME=1x3x224x224", name, input);
        return transformed(input->shape, [](const Sym& size) { return size.constant(); });
      }));
}

}  // namespace ingot::ir
