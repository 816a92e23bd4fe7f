#include "jit/script.h"

#include <set>

#include "ir/flow.h"
#include "jit/invariance.h"
#include "support/format.h"

namespace ingot::jit {
namespace {

using namespace ir;  // NOLINT(google-build-using-namespace)

/// The scope directly within `outer` that holds `node`. Null if there is none.
Value scope_within(Value outer, Value node) {
  Value scope = node->scope;
  while (scope && scope->scope != outer) scope = scope->scope;
  return scope;
}

void add_symbols(const Sym& size, std::set<std::string>& names) {
  for_each_atom(size, [&](const Atom& atom) {
    if (atom.is_variable()) names.insert(atom.name);
  });
}

void find_symbols(Segment& segment) {
  std::set<std::string> shaping;
  std::set<std::string> shifting;
  for (const Value node : segment.graph.live_nodes()) {
    for (const Sym& size : node->shape) add_symbols(size, shaping);
    for (const Field& field : fields_of(node->op)) {
      for (const Element& element : field.elements) {
        if (const auto* size = std::get_if<Sym>(&element))
          add_symbols(*size, node->is<Slice, Literal>() ? shifting : shaping);
      }
    }
  }
  segment.shaping.assign(shaping.begin(), shaping.end());
  std::ranges::set_difference(shifting, shaping, std::back_inserter(segment.shifting));
}

class ScriptWriter {
 public:
  explicit ScriptWriter(const Graph& graph)
      : graph_(graph), variance_(find_variance(graph)), scopes_(graph), homes_(graph) {
    for (const Value node : graph.live_nodes()) {
      if (node->is_flow()) (node->scope ? scopes_[node->scope].flow : top_flow_).push_back(node);
      for (const Value input : node->inputs) note_crossing(input, node);
    }
  }

  Script write() && {
    add_tasks(top_flow_);
    provide(transformed(graph_.outputs(), [](const Output& output) { return output.value; }));
    for (size_t i = 0; i < members_.size(); ++i) fill(script_.segments[i], members_[i]);
    return std::move(script_);
  }

 private:
  struct Scope {
    Values flow;
    Values captured;  ///< From outside, by the nodes within.
    Values leaving;   ///< To a Merge.
  };

  [[nodiscard]] static bool is_given(Value x) { return x->is<Input>() || x->is_flow(); }

  [[nodiscard]] bool is_in_memory(Value x) const { return is_given(x) || homes_[x]; }

  [[nodiscard]] bool is_free(Value x) const {
    return variance_[x] != Variance::Varies ||
           x->is<Literal, Iota, Reshape, Broadcast, Transpose, Slice, Pad, Unfold>();
  }

  void note_crossing(Value input, Value reader) {
    if (input->scope == reader->scope || input->is_source() || is_given(input)) return;
    if (const Value entered = scope_within(input->scope, reader)) {
      scopes_[entered].captured.push_back(input);
    } else if (input->scope) {
      scopes_[input->scope].leaving.push_back(input);
    }
  }

  void add_tasks(const Values& flow) {
    for (const Value node : flow) {
      Task task{node};
      if (node->is<flow::Measure>()) task.arithmetic = host_arithmetic(node->inputs[0]);
      Values inputs = task.arithmetic.empty() ? node->inputs : Values();
      if (node->is<flow::Merge>())
        std::erase_if(inputs, [&](Value x) { return x->scope && x->scope->scope == node->scope; });
      provide(inputs, scopes_[node].captured);

      const size_t start = script_.tasks.size();
      script_.tasks.push_back(std::move(task));
      if (!node->is<flow::Branch, flow::Loop>()) continue;
      add_tasks(scopes_[node].flow);
      provide(scopes_[node].leaving);
      if (node->is<flow::Loop>()) script_.tasks.back().jump = start + 1;
      script_.tasks[start].jump = script_.tasks.size();
    }
  }

  /// Adds a segment, if one is needed, after which `wanted` are in memory and `captured` need no
  /// more computing.
  void provide(const Values& wanted, const Values& captured = {}) {
    const size_t here = members_.size();
    std::map<int, Value> members;
    Segment segment;
    Values unvisited = concatenated(wanted, captured);
    std::erase_if(unvisited, [&](Value x) { return is_in_memory(x); });
    while (!unvisited.empty()) {
      const Value node = unvisited.back();
      unvisited.pop_back();
      if (!members.emplace(node->id, node).second) continue;
      if (is_in_memory(node)) {
        segment.imports.push_back(node);
        continue;
      }
      if (!is_free(node)) homes_[node] = here;
      unvisited.insert(unvisited.end(), node->inputs.begin(), node->inputs.end());
    }
    for (const Value node : wanted) {
      if (!is_given(node) && is_free(node)) add_export(segment, node);
    }
    const auto is_at_home = [&](const auto& entry) { return homes_[entry.second] == here; };
    if (!segment.exports.empty() || std::ranges::any_of(members, is_at_home)) {
      members_.push_back(transformed(members, [](const auto& entry) { return entry.second; }));
      script_.tasks.push_back({{}, here});
      for (const Value node : segment.imports) export_from_home(node);
      script_.segments.push_back(std::move(segment));
    }
    for (const Value node : wanted) export_from_home(node);
  }

  static void add_export(Segment& segment, Value node) {
    if (!contains(segment.exports, node)) segment.exports.push_back(node);
  }

  void export_from_home(Value node) {
    if (const std::optional<size_t> home = homes_[node]) add_export(script_.segments[*home], node);
  }

  static void fill(Segment& segment, const Values& members) {
    std::unordered_map<int, Value> copies;
    for (const Value node : segment.imports)
      copies[node->id] = segment.graph.add_input(text("%{}", node->id), node->type, node->shape);
    for (const Value node : members) {
      if (copies.contains(node->id)) continue;
      segment.graph.set_origins(node->origins);
      copies[node->id] = segment.graph.add(
          {node->op, node->type, node->shape,
           transformed(node->inputs, [&](Value input) { return copies.at(input->id); })});
    }
    for (const Value node : segment.exports)
      segment.graph.add_output(text("%{}", node->id), copies.at(node->id));
    find_symbols(segment);
  }

  const Graph& graph_;
  NodeMap<Variance> variance_;
  NodeMap<Scope> scopes_;
  Values top_flow_;
  NodeMap<std::optional<size_t>>
      homes_;                    ///< The one segment that computes a node that is not free.
  std::vector<Values> members_;  ///< Of each segment, in order.
  Script script_;
};

/// What a loop reads from outside lives until the loop ends.
void add_releases(const Graph& graph, Script& script) {
  struct Life {
    size_t depth = 0;
    size_t end = 0;
  };
  NodeMap<Life> lives(graph);
  std::vector<size_t> loop_ends;
  for (size_t now = 0; now < script.tasks.size(); ++now) {
    const Task& task = script.tasks[now];
    while (!loop_ends.empty() && loop_ends.back() == now) loop_ends.pop_back();
    for (const Value read : task.flow ? task.flow->inputs : script.segments[task.segment].imports) {
      Life& life = lives[read];
      life.end =
          std::max(life.end, life.depth < loop_ends.size() ? loop_ends[life.depth] : now + 1);
    }
    for (const Value made : task.flow ? Values{task.flow} : script.segments[task.segment].exports)
      lives[made].depth = loop_ends.size();
    if (task.flow && task.flow->is<flow::Loop>()) loop_ends.push_back(task.jump);
  }
  for (const Output& output : graph.outputs()) lives[output.value].end = SIZE_MAX;
  for (const Value node : graph.live_nodes()) {
    if (const size_t end = lives[node].end; end > 0 && end < script.tasks.size())
      script.tasks[end].releases.push_back(node);
  }
}

}  // namespace

Script write_script(const Graph& graph) {
  Script script = ScriptWriter(graph).write();
  add_releases(graph, script);
  return script;
}

}  // namespace ingot::jit
