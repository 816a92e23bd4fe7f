#include "ir/flow.h"

#include <bit>
#include <charconv>
#include <random>

#include "ir/interpreter.h"
#include "ir/ops.h"
#include "support/error.h"

namespace ingot::ir {
namespace {

/// Of 53 bits, so that any reader of JSON keeps it whole.
uint64_t fresh_seed() {
  std::random_device system;
  return std::uniform_int_distribution<uint64_t>(0, (uint64_t{1} << 53) - 1)(system);
}

/// The Draws whose stand-in seeds are in the graph, by id.
Ints draws_without_seeds(const Graph& graph) {
  std::map<uint64_t, int64_t> draws;
  for (const Value node : graph.flow()) {
    const auto* draw = node->as<flow::Draw>();
    const Atom* size = draw != nullptr ? draw->count.as_atom() : nullptr;
    if (size == nullptr || !size->name.starts_with('$')) continue;
    size_t id = 0;
    std::from_chars(size->name.data() + 1, std::to_address(size->name.end()), id);
    draws.emplace(stand_in_seed(id), node->id);
  }
  Ints found;
  for (const Value node : draws.empty() ? Values() : graph.live_nodes()) {
    const auto* literal = node->as<Literal>();
    if (literal == nullptr || node->type != DType::UInt64 || literal->elements.size() != 1)
      continue;
    const auto* word = std::get_if<Sym>(literal->elements.data());
    const auto draw = word != nullptr ? draws.find(word->constant()) : draws.end();
    if (draw != draws.end()) found.push_back(draw->second);
  }
  return found;
}

}  // namespace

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

uint64_t stand_in_seed(size_t id) {
  return std::bit_cast<uint64_t>(-0.5 - static_cast<double>(id));
}

Draws::Draws(const Graph& graph, uint64_t seed) : followers_(draws_without_seeds(graph)) {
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

}  // namespace ingot::ir
