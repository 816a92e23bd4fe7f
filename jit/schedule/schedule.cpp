#include "jit/schedule/schedule.h"

#include <ranges>
#include <set>
#include <utility>

#include "ir/flow.h"
#include "ir/passes/coordinates.h"
#include "jit/lower/passes.h"

namespace ingot::jit {
namespace {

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

/// `given` are the sizes that follow from the inputs' shapes.
void find_symbols(Subgraph& subgraph, const std::set<std::string>& given) {
  std::set<std::string> shaping;
  std::set<std::string> others;
  for (const Value node : subgraph.graph.live_nodes()) {
    for (const Sym& size : node->shape) add_symbols(size, shaping);
    for (const Field& field : fields_of(node->op)) {
      for (const Element& element : field.elements) {
        if (const auto* size = std::get_if<Sym>(&element))
          add_symbols(*size, node->is<Slice, Literal>() ? others : shaping);
      }
    }
  }
  subgraph.is_foreseen = std::ranges::includes(given, shaping);
  std::ranges::set_intersection(others, given, std::inserter(shaping, shaping.end()));
  for (const Frame& frame : subgraph.annotations.frames) {
    for (int64_t axis = 0; axis < frame.pitched_axes(); ++axis) shaping.insert(frame.gap(axis));
  }
  subgraph.shaping.assign(shaping.begin(), shaping.end());
  std::ranges::set_difference(others, shaping, std::back_inserter(subgraph.shifting));
}

std::set<std::string> given_symbols(const Graph& graph) {
  std::set<std::string> names;
  for (const Value input : graph.inputs()) {
    for (const Sym& size : input->shape) add_symbols(size, names);
  }
  for (const Value node : early_flow(graph)) {
    if (const auto* op = node->as<flow::Measure>()) add_symbols(op->above + op->below, names);
  }
  return names;
}

/// Decides which subgraph computes each node, and lists the tasks.
class Partition {
 public:
  Partition(const Aliases& aliases, Schedule& schedule)
      : schedule_(schedule),
        graph_(schedule.graph),
        variance_(find_variance(graph_)),
        scopes_(graph_),
        homes_(graph_) {
    for (const Value node : graph_.live_nodes()) {
      if (node->is_flow()) (node->scope ? scopes_[node->scope].flow : top_flow_).push_back(node);
      for (const Value input : node->inputs) note_crossing(input, node);
    }
    for (const auto& [output, input] : aliases)
      overwritten_[graph_.output_index(output)] = graph_.inputs()[graph_.input_index(input)];
  }

  /// Gives the nodes of each subgraph, in order.
  std::vector<Values> run() && {
    add_tasks(top_flow_, schedule_.tasks);
    add_last_subgraph(write_caches_in_place());
    return std::move(members_);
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

  void add_tasks(const Values& flow, Tasks& tasks) {
    for (const Value node : flow) {
      if (node->is<flow::Trim>()) continue;  // It only changes the shape that the caller hears.
      Task task{node};
      if (node->is<flow::Measure>()) task.arithmetic = host_arithmetic(node->inputs[0]);
      schedule_.needs_host = schedule_.needs_host || node->is<flow::Draw>() ||
                             (node->is<flow::Measure>() && task.arithmetic.empty());
      Values inputs = task.arithmetic.empty() ? node->inputs : Values();
      if (node->is<flow::Merge>())
        std::erase_if(inputs, [&](Value x) { return x->scope && x->scope->scope == node->scope; });
      provide(inputs, scopes_[node].captured, tasks);

      const bool was_in_loop = std::exchange(is_in_loop_, is_in_loop_ || node->is<flow::Loop>());
      add_tasks(scopes_[node].flow, task.body);
      provide(scopes_[node].leaving, {}, task.body);
      is_in_loop_ = was_in_loop;
      tasks.push_back(std::move(task));
    }
  }

  /// Adds a subgraph, if one is needed, after which `wanted` are in memory and `captured` need no
  /// more computing.
  void provide(const Values& wanted, const Values& captured, Tasks& tasks) {
    Values roots = concatenated(wanted, captured);
    std::erase_if(roots, [&](Value x) { return is_in_memory(x); });
    Subgraph subgraph;
    const Values members = claim(std::move(roots), subgraph);
    for (const Value node : wanted) {
      if (!is_given(node) && is_free(node)) add_export(subgraph, node);
    }
    const auto is_at_home = [&](Value x) { return homes_[x] == members_.size(); };
    if (!subgraph.exports.empty() || std::ranges::any_of(members, is_at_home))
      add(std::move(subgraph), members, tasks);
    for (const Value node : wanted) export_from_home(node);
  }

  /// Makes the next subgraph the home of all that the roots need and no other has computed.
  Values claim(Values unvisited, Subgraph& subgraph) {
    std::map<int, Value> members;
    while (!unvisited.empty()) {
      const Value node = unvisited.back();
      unvisited.pop_back();
      if (!members.emplace(node->id, node).second) continue;
      if (is_in_memory(node)) {
        subgraph.imports.push_back(node);
        continue;
      }
      if (!is_free(node)) homes_[node] = members_.size();
      unvisited.insert(unvisited.end(), node->inputs.begin(), node->inputs.end());
    }
    std::ranges::sort(subgraph.imports, {}, [](Value x) { return x->id; });
    return transformed(members, [](const auto& entry) { return entry.second; });
  }

  void add(Subgraph subgraph, Values members, Tasks& tasks) {
    for (const Value node : subgraph.imports) export_from_home(node);
    subgraph.is_in_loop = is_in_loop_;
    tasks.push_back({{}, members_.size()});
    members_.push_back(std::move(members));
    schedule_.subgraphs.push_back(std::move(subgraph));
  }

  /// A scatter into an input that nothing else reads can go to that input's memory at once. Gives
  /// the other outputs.
  std::vector<size_t> write_caches_in_place() {
    const NodeMap<Values> users = find_users(graph_);
    std::vector<size_t> others;
    for (size_t i = 0; i < graph_.outputs().size(); ++i) {
      const Value value = graph_.outputs()[i].value;
      const auto alias = overwritten_.find(i);
      if (alias == overwritten_.end() || !homes_[value] || !value->is<Scatter>() ||
          value->inputs[0] != alias->second || users[alias->second].size() > 1) {
        others.push_back(i);
        continue;
      }
      add_export(schedule_.subgraphs[*homes_[value]], value).output = i;
    }
    return others;
  }

  void add_last_subgraph(const std::vector<size_t>& outputs) {
    Subgraph subgraph;
    Values roots;
    for (const size_t i : outputs) {
      const Value value = graph_.outputs()[i].value;
      roots.push_back(value->is<flow::Trim>() ? value->inputs[0] : value);
      subgraph.exports.push_back({roots.back(), i});
      if (overwritten_.contains(i)) roots.push_back(overwritten_[i]);
    }
    Values members = claim(std::move(roots), subgraph);
    add(std::move(subgraph), std::move(members), schedule_.tasks);
  }

  static Subgraph::Export& add_export(Subgraph& subgraph, Value node) {
    const auto found = std::ranges::find(subgraph.exports, node, &Subgraph::Export::value);
    return found != subgraph.exports.end() ? *found
                                           : subgraph.exports.emplace_back(Subgraph::Export{node});
  }

  void export_from_home(Value node) {
    if (const std::optional<size_t> home = homes_[node])
      add_export(schedule_.subgraphs[*home], node);
  }

  Schedule& schedule_;
  const Graph& graph_;
  NodeMap<Variance> variance_;
  NodeMap<Scope> scopes_;
  Values top_flow_;
  std::map<size_t, Value> overwritten_;  ///< By the index of the output that takes its memory.
  /// The one subgraph that computes a node that is not free.
  NodeMap<std::optional<size_t>> homes_;
  std::vector<Values> members_;
  bool is_in_loop_ = false;
};

/// Copies a subgraph's nodes into a graph of its own. The engine's ports keep their names, and so
/// their aliases and frames.
class Extractor {
 public:
  Extractor(const Engine& engine, const Graph& whole)
      : engine_(engine),
        given_(given_symbols(engine.graph)),
        is_coordinate_(find_coordinates(whole)) {
    for (std::string& name : concatenated(whole.input_names(), whole.output_names()))
      port_names_.insert(std::move(name));
  }

  void fill(Subgraph& subgraph, const Values& members) const {
    Graph& graph = subgraph.graph;
    Annotations& annotations = subgraph.annotations;
    const auto add_frame = [&](const std::string& name, bool is_output) {
      if (const Frame* frame = find_frame(engine_.frames, name, is_output))
        annotations.frames.push_back(*frame);
    };
    std::unordered_map<int, Value> copies;
    for (const Value node : subgraph.imports) {
      const std::string name = node->is<Input>() ? node->as<Input>()->name : inner_name(node);
      copies[node->id] = graph.add_input(name, node->type, node->shape);
      add_frame(name, false);
    }
    for (const Value node : members) {
      if (copies.contains(node->id)) continue;
      graph.set_origins(node->origins);
      copies[node->id] =
          graph.add({node->op, node->type, node->shape,
                     transformed(node->inputs, [&](Value input) { return copies.at(input->id); })});
    }
    for (const auto& [node, output] : subgraph.exports) {
      const std::string name = output ? engine_.graph.outputs()[*output].name : inner_name(node);
      graph.add_output(name, copies.at(node->id));
      add_frame(name, true);
      if (const auto alias = engine_.aliases.find(name); alias != engine_.aliases.end())
        annotations.aliases.insert(*alias);
      if (is_coordinate_[node]) annotations.coordinates.push_back(name);
    }
    annotations.narrowed = engine_.narrowed;
    subgraph.sizes_agree = sizes_agree(graph);
    find_symbols(subgraph, given_);
  }

 private:
  [[nodiscard]] std::string inner_name(Value node) const {
    std::string name = fmt::format("%{}", node->id);
    while (port_names_.contains(name)) name += '\'';
    return name;
  }

  const Engine& engine_;
  std::set<std::string> given_;
  NodeMap<bool> is_coordinate_;
  std::set<std::string> port_names_;
};

const Values& reads_of(const Task& task, const Schedule& schedule) {
  return task.flow ? task.flow->inputs : schedule.subgraphs[task.subgraph].imports;
}

/// What the tasks within `loop` read from outside it.
void add_outer_reads(const Tasks& tasks, Value loop, const Schedule& schedule, Values& reads) {
  for (const Task& task : tasks) {
    for (const Value read : reads_of(task, schedule)) {
      if (read->scope != loop && !scope_within(loop, read)) reads.push_back(read);
    }
    add_outer_reads(task.body, loop, schedule, reads);
  }
}

/// Backwards, as liveness goes. What a loop reads from outside lives until the loop ends.
void add_releases(Tasks& tasks, const Schedule& schedule, NodeMap<bool>& is_read_later) {
  for (Task& task : std::views::reverse(tasks)) {
    Values reads = reads_of(task, schedule);
    if (task.flow && task.flow->is<flow::Loop>())
      add_outer_reads(task.body, task.flow, schedule, reads);
    for (const Value read : reads) {
      if (!std::exchange(is_read_later[read], true)) task.releases.push_back(read);
    }
    add_releases(task.body, schedule, is_read_later);
  }
}

/// Tells the subgraphs among `tasks` on what it depends that they run.
void add_guards(const Tasks& tasks, const Sym& is_allowed, bool is_steered,
                const std::set<std::string>& given, Schedule& schedule) {
  for (const Task& task : tasks) {
    if (!task.flow) {
      schedule.subgraphs[task.subgraph].is_allowed = is_allowed;
      schedule.subgraphs[task.subgraph].is_steered = is_steered;
    } else if (!task.body.empty()) {
      const auto* loop = task.flow->as<flow::Loop>();
      const Sym enters =
          loop != nullptr ? min(max(loop->limit, 0), 1) : task.flow->as<flow::Branch>()->condition;
      std::set<std::string> read;
      add_symbols(enters, read);
      const bool is_decided = std::ranges::includes(given, read);
      add_guards(task.body, is_decided ? min(is_allowed, enters) : is_allowed,
                 is_steered || !is_decided, given, schedule);
    }
  }
}

}  // namespace

SymValues Subgraph::own_sizes(const SymValues& given) const {
  SymValues sizes = given;
  std::erase_if(sizes,
                [&](const auto& size) { return !std::ranges::binary_search(shaping, size.first); });
  return sizes;
}

SymValues Subgraph::foreseen_sizes(const SymValues& given) const {
  SymValues sizes = own_sizes(given);
  for (const std::string& name : shifting) sizes[name] = 0;
  return sizes;
}

Plan Subgraph::plan_for(const codegen::Target& target, const ir::SymValues& sizes,
                        int threads) const {
  const bool agree = evaluate(sizes_agree, sizes) != 0;
  Plan narrow = plan(target, {agree, false}, threads);
  return narrow.needs_wide_indices(sizes) ? plan(target, {agree, true}, threads)
                                          : std::move(narrow);
}

std::vector<Plan> Subgraph::all_plans(const codegen::Target& target, int threads) const {
  std::vector<Plan> plans;
  for (const bool agree : {true, false}) {
    if (!agree && sizes_agree == 1) break;
    plans.push_back(plan(target, {agree, false}, threads));
    if (!std::ranges::all_of(plans.back().element_counts, &ir::Sym::is_constant))
      plans.push_back(plan(target, {agree, true}, threads));
  }
  return plans;
}

Schedule::Schedule(const Engine& engine, const codegen::Target& target)
    : Expanded(expand(engine.graph, target)) {
  const std::vector<Values> members = Partition(engine.aliases, *this).run();
  const Extractor extractor(engine, graph);
  for (size_t i = 0; i < members.size(); ++i) extractor.fill(subgraphs[i], members[i]);
  NodeMap<bool> is_read_later(graph);
  add_releases(tasks, *this, is_read_later);
  add_guards(tasks, 1, false, given_symbols(engine.graph), *this);
}

std::vector<Plan> Schedule::usual_plans(const codegen::Target& target, int threads) const {
  return transformed(subgraphs,
                     [&](const Subgraph& subgraph) { return subgraph.plan(target, {}, threads); });
}

}  // namespace ingot::jit
