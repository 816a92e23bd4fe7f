#include "jit/schedule/schedule.h"

#include <ranges>
#include <set>
#include <utility>

#include "ir/flow.h"
#include "ir/passes/coordinates.h"
#include "jit/lower/passes.h"
#include "jit/schedule/partition.h"
#include "jit/schedule/steering.h"

namespace ingot::jit {
namespace {

/// `given` are the sizes that follow from the inputs' shapes.
void set_sizes(Subgraph& subgraph, NameSet shaping, NameSet others, const NameSet& given,
               const Counts& counts) {
  subgraph.is_foreseen = std::ranges::includes(given, shaping);
  std::ranges::set_intersection(others, given, std::inserter(shaping, shaping.end()));
  for (const Frame& frame : subgraph.annotations.frames) {
    for (int64_t axis = 0; axis < frame.pitched_axes(); ++axis) shaping.insert(frame.gap(axis));
  }
  others.insert(shaping.begin(), shaping.end());
  subgraph.annotations.counts.merge(counts.slots_of(others));
  if (!subgraph.annotations.aliases.empty() && !counts.device_flow.empty())
    subgraph.annotations.counts.emplace(codegen::kHasFailed, codegen::kFailedSlot);
  if (!subgraph.annotations.counts.empty()) others.insert(codegen::kTableAddress);
  subgraph.shaping.assign(shaping.begin(), shaping.end());
  std::ranges::set_difference(others, shaping, std::back_inserter(subgraph.shifting));
}

void find_sizes(Subgraph& subgraph, const NameSet& given, const Counts& counts) {
  NameSet shaping;
  NameSet others;
  for (const Value node : subgraph.graph.live_nodes()) {
    shaping.merge(sizes_in(node->shape));
    (node->is<Slice, Literal>() ? others : shaping).merge(sizes_in(node));
  }
  set_sizes(subgraph, std::move(shaping), std::move(others), given, counts);
}

/// A steering kernel finds in the table even the sizes that the host will wait for.
void find_sizes_of_steering(Subgraph& subgraph, const NameSet& given, const Counts& counts) {
  const codegen::Kernel& kernel = subgraph.steering->kernel;
  NameSet shaping;
  NameSet others = sizes_in(kernel);
  if (const auto* handover = kernel.as<codegen::Handover>()) {
    for (const auto& move : handover->moves) shaping.merge(sizes_in({move.bytes}));
    for (const Value x : subgraph.values()) shaping.merge(sizes_in(x->shape));
  } else {
    for (const auto& [name, size] : counts.table) {
      if (others.contains(name)) subgraph.annotations.counts.emplace(name, size.slot);
    }
    others.insert({codegen::kTableAddress, codegen::kIsFirstToSteer});
  }
  set_sizes(subgraph, std::move(shaping), std::move(others), given, counts);
  subgraph.sizes_agree = 1;
}

NameSet given_symbols(const Graph& graph) {
  NameSet names;
  for (const Value input : graph.inputs()) names.merge(sizes_in(input->shape));
  for (const Value node : early_flow(graph)) names.merge(sizes_in(sizes_decided_by(node)));
  return names;
}

/// Copies a subgraph's nodes into a graph of its own. The engine's ports keep their names, and so
/// their aliases and frames.
class Extractor {
 public:
  Extractor(const Engine& engine, const Graph& whole)
      : engine_(engine),
        is_coordinate_(find_coordinates(whole)),
        is_exponent_(find_exponents(whole)) {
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
      if (is_exponent_[node]) annotations.exponents.push_back(name);
    }
    annotations.narrowed = engine_.narrowed;
  }

 private:
  [[nodiscard]] std::string inner_name(Value node) const {
    std::string name = fmt::format("%{}", node->id);
    while (port_names_.contains(name)) name += '\'';
    return name;
  }

  const Engine& engine_;
  NodeMap<bool> is_coordinate_;
  NodeMap<bool> is_exponent_;
  std::set<std::string> port_names_;
};

const Values& reads_of(const Task& task, const Schedule& schedule) {
  if (!task.flow) return schedule.subgraphs[task.subgraph].imports;
  return schedule.counts.is_on_device(task.flow) ? task.holds : task.flow->inputs;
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
void add_guards(const Tasks& tasks, const Sym& is_allowed, bool is_steered, const NameSet& given,
                Schedule& schedule) {
  for (const Task& task : tasks) {
    if (!task.flow) {
      schedule.subgraphs[task.subgraph].is_allowed = is_allowed;
      schedule.subgraphs[task.subgraph].is_steered = is_steered;
    } else if (!task.body.empty()) {
      const auto* loop = task.flow->as<flow::Loop>();
      const Sym enters =
          loop != nullptr ? min(max(loop->limit, 0), 1) : task.flow->as<flow::Branch>()->condition;
      const bool is_decided = std::ranges::includes(given, sizes_in({enters}));
      add_guards(task.body, is_decided ? min(is_allowed, enters) : is_allowed,
                 is_steered || !is_decided, given, schedule);
    }
  }
}

codegen::Target common_target(const Cards& cards) {
  codegen::Target common = cards[0].target;
  for (const Card& card : cards) common = common.in_common_with(card.target);
  return common;
}

SymValues usual_sizes(const Engine& engine, const Cards& cards) {
  if (engine.profiles.empty() || cards.size() == 1) return {};
  return engine.sizes_for(shapes_of(engine.profiles[0], &ShapeRange::usual));
}

}  // namespace

Values Subgraph::values() const {
  return concatenated(imports, transformed(exports, [](const Export& x) { return x.value; }));
}

Plan Subgraph::plan(const codegen::Target& target, Regime regime, int threads) const {
  if (!steering) return make_plan(graph, annotations, target, regime, threads);
  Plan plan;
  for (const Value x : values()) {
    const size_t place = plan.buffers.size();
    const bool is_made = place >= imports.size();
    plan.buffers.push_back({is_made ? Space::Output : Space::Input,
                            is_made ? place - imports.size() : place,
                            x->type,
                            x->shape,
                            0,
                            {}});
  }
  take_counts(plan.steps.emplace_back(*steering), plan, annotations.counts);
  write_programs(plan, target, 1);
  return plan;
}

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

Plan Subgraph::plan_for(const codegen::Target& target, const Bounds& sizes, int threads) const {
  Regime regime = regime_for(sizes.sizes);
  Plan narrow = plan(target, regime, threads);
  regime.wide_indices = narrow.needs_wide_indices(sizes);
  return regime.wide_indices ? plan(target, regime, threads) : std::move(narrow);
}

std::vector<Plan> Subgraph::all_plans(const codegen::Target& target, int threads) const {
  std::vector<Plan> plans;
  for (const bool agree : {true, false}) {
    for (const bool many : {false, true}) {
      if ((!agree && sizes_agree == 1) || (many && has_many_rows == 0)) continue;
      plans.push_back(plan(target, {agree, false, many}, threads));
      if (!std::ranges::all_of(plans.back().element_counts, &ir::Sym::is_constant))
        plans.push_back(plan(target, {agree, true, many}, threads));
    }
  }
  return plans;
}

Syms Task::host_reads() const {
  NameSet names;
  for (const Value node : flow->is<flow::Measure>() ? arithmetic : Values{flow})
    names.merge(sizes_in(node));
  for (const std::string& own : sizes_in(sizes_decided_by(flow))) names.erase(own);
  return transformed(names, Sym::size);
}

Schedule::Schedule(const Engine& engine, const Cards& cards, int64_t rank)
    : Expanded(expand(engine.graph, common_target(cards), rank)) {
  const auto is_collective = [](Value x) { return x->is<flow::Collective>(); };
  if (cards.size() == 1 && cards[0].target.is_gpu() &&
      std::ranges::none_of(graph.flow(), is_collective))
    counts = Counts(graph, engine.frames);
  const NameSet given = given_symbols(engine.graph);
  const std::vector<Values> members =
      partition(engine, divide(graph, cards, usual_sizes(engine, cards)), *this);
  const Extractor extractor(engine, graph);
  for (size_t i = 0; i < members.size(); ++i) {
    Subgraph& subgraph = subgraphs[i];
    extractor.fill(subgraph, members[i]);
    find_sizes(subgraph, given, counts);
    subgraph.sizes_agree = sizes_agree(subgraph.graph, subgraph.annotations.counts);
    if (cards[subgraph.device].target.rounds_activations)
      subgraph.has_many_rows =
          non_negative(dynamic_rows_to_round(subgraph.graph) - kFewestRoundedRows);
  }
  add_steering(*this);
  for (Subgraph& subgraph : subgraphs | std::views::drop(members.size()))
    find_sizes_of_steering(subgraph, given, counts);
  NodeMap<bool> is_read_later(graph);
  add_releases(tasks, *this, is_read_later);
  add_guards(tasks, 1, false, given, *this);
}

std::vector<Plan> Schedule::usual_plans(const codegen::Target& target, int threads,
                                        size_t device) const {
  std::vector<Plan> plans;
  for (const Subgraph& subgraph : subgraphs) {
    if (subgraph.device == device) plans.push_back(subgraph.plan(target, {}, threads));
  }
  return plans;
}

}  // namespace ingot::jit
