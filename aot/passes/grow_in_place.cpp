#include "aot/passes/grow_in_place.h"

#include <set>

#include "ir/passes/rewrite.h"
#include "ir/vocabulary/ops.h"

namespace ingot::aot {
namespace {

using namespace ir;  // NOLINT(google-build-using-namespace)

constexpr const char* kLengthInput = "past_length";

struct Cache {
  Value past;
  Value present;
  int64_t axis;
};

bool is_appended_to(Value past, Value present, int64_t axis) {
  const auto* concat = present->as<Concat>();
  return concat != nullptr && concat->axis == axis && present->inputs[0] == past &&
         past->dim(axis).as_atom() != nullptr;
}

/// As by attention that is told each sequence's length: the past is padded to the longest, what is
/// not in use is cleared, and the new rows are scattered into that.
bool is_scattered_into(Value past, Value present) {
  if (!present->is<Scatter>() || !present->inputs[0]->is(Opcode::Select)) return false;
  const Values& choices = present->inputs[0]->inputs;
  Value kept = choices[1];
  while (kept->is<Pad, Slice, Reshape>()) kept = kept->inputs[0];
  return kept == past && uniform_value(choices[2]) == 0;
}

std::vector<Cache> find_caches(const Engine& engine) {
  const Graph& graph = engine.graph;
  std::vector<Cache> caches;
  for (const auto& [output, input] : engine.aliases) {
    const Value past = graph.inputs()[graph.input_index(input)];
    const Value present = graph.outputs()[graph.output_index(output)].value;
    for (int64_t axis = 0; axis < past->rank() && past->rank() == present->rank(); ++axis) {
      const bool grows = is_appended_to(past, present, axis) ||
                         (axis == 2 && past->rank() == 4 && is_scattered_into(past, present));
      if (grows && past->dim(axis) != present->dim(axis)) caches.push_back({past, present, axis});
    }
  }
  return caches;
}

class Grower {
 public:
  Grower(const Graph& old, std::vector<Cache> caches)
      : old_(old), caches_(std::move(caches)), values_(old), whole_(old) {
    for (const auto& [past, present, axis] : caches_) {
      if (present->is<Concat>()) lengths_.insert(past->dim(axis).as_atom()->name);
    }
  }

  Graph grow() && {
    for (const Value node : old_.inputs()) add_input(node);
    if (!lengths_.empty()) {
      check(!contains(old_.input_names(), kLengthInput),
            "a growing cache needs the name '{}': rename the input that has it", kLengthInput);
      graph_.add_input(kLengthInput, DType::Bool, {length_, 0});
    }
    for (Constraint constraint : old_.constraints()) {
      constraint.condition = replace(constraint.condition, to_length_);
      for (Sym& value : constraint.values) value = replace(value, to_length_);
      graph_.require(std::move(constraint));
    }
    for (const Cache& cache : caches_) {
      if (!cache.present->is<Concat>()) continue;
      values_[cache.past] = slice(whole_[cache.past], cache.axis, 0, length_);
    }
    for (const Value node : old_.live_nodes()) {
      if (!node->is<Input>()) add(node);
    }
    graph_.set_scope({});
    for (const auto& [name, value] : old_.outputs())
      graph_.add_output(name, whole_[value] ? whole_[value] : values_[value]);
    return std::move(graph_);
  }

 private:
  void add_input(Value node) {
    whole_[node] = values_[node] =
        graph_.add_input(node->as<Input>()->name, node->type, node->shape);
  }

  void add(Value node) {
    graph_.set_origins(node->origins, node->origins.empty() ? "" : node->origins.back());
    graph_.set_scope(node->scope ? values_[node->scope] : Value());
    Node made = with_sizes_replaced(*node, to_length_);
    made.inputs = transformed(node->inputs, [&](Value x) { return values_[x]; });
    const auto cache = std::ranges::find(caches_, node, &Cache::present);
    values_[node] = cache == caches_.end() ? graph_.add(std::move(made)) : write(*cache, made);
  }

  /// Gives what stands for `present` within the graph.
  Value write(const Cache& cache, const Node& present) {
    const Value past = whole_[cache.past];
    const int64_t axis = cache.axis;
    const Sym& needed = present.dim(axis);
    graph_.require(non_negative(past->dim(axis) - needed),
                   "a cache has room for {} rows, but needs {}", {past->dim(axis), needed});
    const Values rest = part(present.inputs, 1, std::ssize(present.inputs));
    if (present.is<Scatter>())
      return whole_[cache.present] = scatter(past, rest[0], part(rest, 1, std::ssize(rest)));
    const Value rows = concat(rest, axis);
    Values places = transformed(count_up(0, rows->rank()),
                                [&](int64_t i) { return iota(graph_, rows->shape, i); });
    places[axis] = places[axis] + size_value(graph_, length_);
    whole_[cache.present] = scatter(past, rows, places);
    return reshape(slice(whole_[cache.present], axis, 0, needed), present.shape);
  }

  const Graph& old_;
  std::vector<Cache> caches_;
  Graph graph_;
  NodeMap<Value> values_;
  NodeMap<Value> whole_;  ///< Of a cache, with its spare room.
  /// The sizes that were lengths. In an input's shape they are now capacities.
  std::set<std::string> lengths_;
  /// The builder's sizes have no dot in their names.
  Sym length_ = Sym::size("past.length");
  Replacement to_length_ = [this](const Atom& atom) {
    const bool is_length = atom.kind == Atom::Kind::Size && lengths_.contains(atom.name);
    return is_length ? std::optional(length_) : std::nullopt;
  };
};

}  // namespace

void grow_in_place(Engine& engine) {
  std::vector<Cache> caches = find_caches(engine);
  if (!caches.empty()) engine.graph = Grower(engine.graph, std::move(caches)).grow();
}

}  // namespace ingot::aot
