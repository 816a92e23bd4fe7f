#include "jit/schedule/partition.h"

#include <utility>

#include "ir/flow.h"
#include "jit/schedule/hoisting.h"

namespace ingot::jit {
namespace {

class Partition {
 public:
  Partition(const Engine& engine, std::vector<Cut> cuts, Schedule& schedule)
      : schedule_(schedule),
        graph_(schedule.graph),
        frames_(engine.frames),
        cuts_(std::move(cuts)),
        variance_(find_variance(graph_)),
        hoisting_(graph_, schedule.counts),
        scopes_(graph_),
        homes_(graph_) {
    for (const Value node : graph_.live_nodes()) {
      if (node->is_flow()) (node->scope ? scopes_[node->scope].flow : top_flow_).push_back(node);
      for (const Value input : node->inputs) note_crossing(input, node);
    }
    for (const auto& [output, input] : engine.aliases)
      overwritten_[graph_.output_index(output)] = graph_.inputs()[graph_.input_index(input)];
  }

  std::vector<Values> run() && {
    add_tasks(top_flow_, schedule_.tasks);
    pass_cuts(INT32_MAX);
    close(write_caches_in_place());
    place_inputs();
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

  [[nodiscard]] bool is_free(Value x) const { return jit::is_free(x, variance_); }

  [[nodiscard]] size_t device_of(Value x) const {
    return std::ranges::upper_bound(cuts_, x->id, {}, &Cut::first) - cuts_.begin();
  }

  void note_crossing(Value input, Value reader) {
    if (input->scope == reader->scope || input->is_source() || is_given(input)) return;
    if (const Value entered = scope_within(input->scope, reader)) {
      scopes_[entered].captured.push_back(input);
    } else if (input->scope) {
      scopes_[input->scope].leaving.push_back(input);
    }
  }

  void add_tasks(const Values& scope, Tasks& tasks) {
    auto [flow, measured] = hoisting_.reorder(scope, cuts_.empty());
    for (const Value node : flow) {
      if (node->is<flow::Trim>()) continue;  // It only changes the shape that the caller hears.
      if (!node->scope) pass_cuts(node->id);
      Task task{node, device_};
      const bool is_on_device = schedule_.counts.is_on_device(node);
      if (node->is<flow::Collective>()) schedule_.collectives.push_back(node);
      if (node->is<flow::Measure>() && !is_on_device)
        task.arithmetic = host_arithmetic(node->inputs[0]);
      Values inputs = node->is<flow::Measure>() ? measured[node->id] : node->inputs;
      if (node->is<flow::Merge>())
        std::erase_if(inputs, [&](Value x) { return x->scope && x->scope->scope == node->scope; });
      provide(inputs, scopes_[node].captured, tasks);

      const bool was_in_loop =
          std::exchange(is_in_loop_, is_in_loop_ || (node->is<flow::Loop>() && !is_on_device));
      add_tasks(scopes_[node].flow, task.body);
      provide(scopes_[node].leaving, {}, task.body);
      is_in_loop_ = was_in_loop;
      tasks.push_back(std::move(task));
    }
  }

  /// Has each device whose nodes end before this one compute all of them.
  void pass_cuts(int id) {
    for (; device_ < cuts_.size() && cuts_[device_].first <= id; ++device_) {
      for (const Values& early : cuts_[device_].early) provide({}, early, schedule_.tasks);
      compute_all_before(cuts_[device_].first);
    }
  }

  void compute_all_before(int id) {
    Values nodes = graph_.live_nodes();
    std::erase_if(nodes, [&](Value x) { return x->id >= id || x->scope || is_free(x); });
    provide({}, nodes, schedule_.tasks);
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
    subgraph.device = device_;
    for (const Value node : cuts_.empty() ? Values() : subgraph.imports)
      schedule_.readers[node->id].insert(device_);
    tasks.push_back({{}, device_, members_.size()});
    members_.push_back(std::move(members));
    schedule_.subgraphs.push_back(std::move(subgraph));
  }

  /// A scatter into an input that nothing else reads can go to that input's memory at once. Gives
  /// the other outputs.
  std::vector<size_t> write_caches_in_place() {
    const NodeMap<Values> users = find_users(graph_);
    std::vector<size_t> others;
    for (size_t i = 0; i < graph_.outputs().size(); ++i) {
      const auto& [name, value] = graph_.outputs()[i];
      // The gaps of a frame are the app's, so it is written where the app's memory is.
      schedule_.output_devices.push_back(
          find_frame(frames_, name, true) != nullptr ? 0 : device_of(value));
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

  void close(const std::vector<size_t>& outputs) {
    const auto is_elsewhere = [&](size_t i) {
      return schedule_.output_devices[i] != device_of(graph_.outputs()[i].value);
    };
    if (std::ranges::any_of(outputs, is_elsewhere)) compute_all_before(INT32_MAX);
    for (device_ = 0; device_ <= cuts_.size(); ++device_) {
      std::vector<size_t> own = outputs;
      std::erase_if(own, [&](size_t i) { return schedule_.output_devices[i] != device_; });
      if (!own.empty() || device_ == cuts_.size()) add_closing_subgraph(own);
    }
  }

  /// State lies where it is written, and any other input where it is first read.
  void place_inputs() {
    for (const Value input : graph_.inputs()) {
      const auto readers = schedule_.readers.find(input->id);
      const bool is_first = readers == schedule_.readers.end() ||
                            find_frame(frames_, input->as<Input>()->name, false) != nullptr;
      schedule_.input_devices.push_back(is_first ? 0 : *readers->second.begin());
    }
    for (const auto& [output, input] : overwritten_)
      schedule_.input_devices[graph_.input_index(input->as<Input>()->name)] =
          schedule_.output_devices[output];
  }

  void add_closing_subgraph(const std::vector<size_t>& outputs) {
    Subgraph subgraph;
    subgraph.is_closing = true;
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
  const Frames& frames_;
  std::vector<Cut> cuts_;
  size_t device_ = 0;  ///< Of the next task.
  NodeMap<Variance> variance_;
  Hoisting hoisting_;
  NodeMap<Scope> scopes_;
  Values top_flow_;
  std::map<size_t, Value> overwritten_;  ///< By the index of the output that takes its memory.
  /// The one subgraph that computes a node that is not free.
  NodeMap<std::optional<size_t>> homes_;
  std::vector<Values> members_;
  bool is_in_loop_ = false;
};

}  // namespace

Value scope_within(Value outer, Value node) {
  Value scope = node->scope;
  while (scope && scope->scope != outer) scope = scope->scope;
  return scope;
}

std::vector<Values> partition(const Engine& engine, std::vector<Cut> cuts, Schedule& schedule) {
  return Partition(engine, std::move(cuts), schedule).run();
}

}  // namespace ingot::jit
