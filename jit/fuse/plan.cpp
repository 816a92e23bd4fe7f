#include "jit/fuse/plan.h"

#include <set>
#include <utility>

#include "ir/passes/raise.h"
#include "ir/passes/rewrite.h"
#include "ir/passes/views.h"
#include "jit/fuse/fusion.h"
#include "jit/fuse/kernel_builder.h"
#include "jit/lower/passes.h"
#include "support/log.h"
#include "support/progress.h"
#include "support/thread_pool.h"

namespace ingot::jit {
namespace {

/// An output is written by every inference, even if always with the same values.
NodeMap<Variance> find_variance_of_plan(const Graph& graph) {
  NodeMap<Variance> variance = find_variance(graph);
  for (const Output& output : graph.outputs()) variance[output.value] = Variance::Varies;
  for (const Value node : graph.live_nodes()) {
    for (const Value input : node->inputs)
      variance[node] = std::max(variance[node], variance[input]);
  }
  return variance;
}

bool only_moves(Value node) {
  return is_view(node) || node->is<Pad, Concat>() || node->is(Opcode::Copy);
}

class Planner {
 public:
  Planner(const Lowered& lowered, const codegen::Target& target, bool wide_indices)
      : lowered_(lowered),
        graph_(lowered.graph),
        target_(target),
        sizes_may_be_huge_(wide_indices),
        writes_tokens_(std::ranges::any_of(graph_.live_nodes(),
                                           [](Value x) { return x->is<PagedAttention>(); })),
        users_(find_users(graph_)),
        variance_(find_variance_of_plan(graph_)),
        groups_(find_groups(lowered, variance_)),
        prologues_(find_prologues(lowered, groups_, variance_, target)),
        memory_(choose_stored(lowered, groups_, variance_, target)),
        builder_(lowered, memory_, target),
        group_of_(graph_),
        is_ready_(graph_),
        buffer_of_(graph_) {}

  Plan plan() && {
    plan_.overlaps_steps = target_.is_gpu();
    for (const Group& group : groups_) {
      for (const Member& member : group.members) group_of_[member.value] = &group;
    }
    std::unordered_set<Digest> counts;
    for (const Value node : graph_.live_nodes()) {
      if (!only_moves(node)) working_.insert(node->origins.begin(), node->origins.end());
      const Syms& strides = memory_.strides[node];
      const Sym count = strides.empty() ? product(node->shape) : node->dim(0) * strides[0];
      if (counts.insert(count.digest()).second) plan_.element_counts.push_back(count);
      has_huge_tensor_ = has_huge_tensor_ || count.range().low > kMostNarrowElements;
    }
    for (const Group& group : groups_) make_ready(group.anchor());
    for (const Output& output : graph_.outputs()) {
      make_ready(contains(lowered_.last, output.value) ? output.value->inputs[0] : output.value);
    }
    for (const Value copy : lowered_.last) make_ready(copy);
    return std::move(plan_);
  }

 private:
  enum class Action : uint8_t { Visit, StartScatter, Finish };
  using Tasks = std::vector<std::pair<Action, Value>>;

  /// Adds the steps that `root` needs, just before the first step that needs them. A chain of nodes
  /// may be too long to recurse along.
  void make_ready(Value root) {
    for (Tasks stack{{Action::Visit, root}}; !stack.empty();) {
      const auto [action, node] = stack.back();
      stack.pop_back();
      if (action == Action::StartScatter) add_step(builder_.build_map(node), node);
      if (action == Action::Finish) finish(node);
      if (action != Action::Visit || is_ready_[node] || node->inputs.empty()) continue;
      const Tasks tasks = visit(node);
      stack.insert(stack.end(), tasks.rbegin(), tasks.rend());
    }
  }

  Tasks visit(Value node) {
    const Group* group = group_of_[node];
    const Values together =
        group == nullptr ? Values{node}
                         : transformed(group->members, [](const Member& x) { return x.value; });
    Tasks tasks;
    for (const Value member : together) {
      is_ready_[member] = true;
      for (const Value input : member->inputs) tasks.emplace_back(Action::Visit, input);
      if (member->is<Scatter>() && !contains(lowered_.in_place, member))
        tasks.emplace_back(Action::StartScatter, member);
    }
    tasks.emplace_back(Action::Finish, node);
    return tasks;
  }

  void finish(Value node) {
    if (const Group* group = group_of_[node]) {
      const Group* prologue = prologues_[group->anchor()];
      if (prologue != group) add_group(builder_.build(*group, prologue), group->anchor());
    } else if (node->is<Custom>()) {
      add_step(KernelBuilder::build_plugin(node), node);
    } else if (node->is<Scatter>()) {
      add_step(builder_.build_scatter(node), node);
    } else if (memory_.is_assembled[node]) {
      for (size_t i = 0; i < node->inputs.size(); ++i) {
        if (!memory_.is_written_in_place[node->inputs[i]])
          add_step(builder_.build_part(node, i), node);
      }
    } else if (memory_.is_stored[node]) {
      add_step(builder_.build_map(node), node);
    }
  }

  void add_group(BuiltKernel built, Value anchor) {
    const Values misplaced = built.misplaced;
    add_step(std::move(built), anchor);
    for (const Value x : misplaced) {
      const size_t first = buffer_of(x);
      buffer_of_[x].reset();
      add_step(builder_.build_transposition(x), x);
      plan_.steps.back().buffers[0] = first;
    }
  }

  void add_step(BuiltKernel built, Value root) {
    Stage::poll();
    if (contains(root->shape, Sym(0))) return;
    Step step{std::move(built.kernel), {}, {}, origins_of(built.credited)};
    // What runs at load has no dynamic size, and so is the same in all plans.
    step.kernel.is_rare =
        sizes_may_be_huge_ && !has_huge_tensor_ && variance_[root] == Variance::Varies;
    step.kernel.wide_indices = has_huge_tensor_ || step.kernel.is_rare;
    step.kernel.keeps_rows_apart = writes_tokens_;
    step.kernel.is_exact = lowered_.layouts.is_exact(root);
    step.hazards = transformed(built.checks, [&](const Check& check) {
      return check.is_of_position ? bad_index(check.node)
                                  : overflow(check.node, root, step.origins, users_);
    });
    step.overwrites_input = contains(lowered_.last, root);
    for (const Value value : built.buffers) {
      step.buffers.push_back(buffer_of(value));
      step.keeps_contents =
          step.keeps_contents || value->is<Scatter>() || memory_.is_assembled[value];
      step.kernel.buffers.push_back({value->type, false, variance_[value] != Variance::Varies});
    }
    for (const codegen::Store& store : step.kernel.stores) {
      step.kernel.buffers[store.address.buffer].is_written = true;
    }
    (variance_[root] == Variance::Varies ? plan_.steps : plan_.preparation)
        .push_back(std::move(step));
  }

  /// A kernel that only arranges the operand or the result of another's layer is not that layer's,
  /// unless it does nothing else.
  [[nodiscard]] Names origins_of(const Values& credited) const {
    const bool does_work = !std::ranges::all_of(credited, only_moves);
    Names origins;
    for (const Value node : credited) {
      for (const std::string& origin : node->origins) {
        const bool is_anothers = does_work && only_moves(node) && working_.contains(origin);
        if (!is_anothers && !contains(origins, origin)) origins.push_back(origin);
      }
    }
    return origins;
  }

  size_t buffer_of(Value value) {
    std::optional<size_t>& place = buffer_of_[value];
    if (place) return *place;
    const int64_t minor = memory_.minor_axis[value];
    Buffer buffer{Space::Arena, 0,     value->type,
                  value->shape, minor, Hasher().add(value->digest).add(minor).digest()};
    const auto output = std::ranges::find(graph_.outputs(), value, &Output::value);
    if (const auto* input = value->as<Input>()) {
      buffer.space = Space::Input;
      buffer.index = graph_.input_index(input->name);
    } else if (const auto* weight = value->as<Weight>()) {
      buffer.space = Space::Weight;
      buffer.index = weight->index;
    } else if (output != graph_.outputs().end()) {
      buffer.space = Space::Output;
      buffer.index = output - graph_.outputs().begin();
    } else if (variance_[value] != Variance::Varies) {
      buffer.space = Space::Prepared;
    }
    buffer.value = value;
    buffer.spare = memory_.spare[value];
    buffer.has_gaps = !memory_.strides[value].empty();
    // Those who write a host may also read what the others wrote, so they keep their order.
    const auto is_guest = [&](Value x) { return x && memory_.host[x] == value; };
    buffer.is_assembled =
        memory_.is_assembled[value] && std::ranges::none_of(users_[value->inputs[0]], is_guest);
    plan_.buffers.push_back(std::move(buffer));
    return place.emplace(plan_.buffers.size() - 1);
  }

  const Lowered& lowered_;
  const Graph& graph_;
  const codegen::Target& target_;
  bool sizes_may_be_huge_;
  bool has_huge_tensor_ = false;  ///< Whatever the sizes are.
  bool writes_tokens_;
  NodeMap<Values> users_;
  NodeMap<Variance> variance_;
  std::vector<Group> groups_;
  NodeMap<const Group*> prologues_;
  Memory memory_;
  KernelBuilder builder_;
  NodeMap<const Group*> group_of_;
  NodeMap<bool> is_ready_;
  NodeMap<std::optional<size_t>> buffer_of_;
  std::set<std::string> working_;  ///< The layers that do more than move elements.
  Plan plan_;
};

}  // namespace

/// A buffer's shape counts too, since a requirement may be all that makes it as large as the kernel
/// takes it to be.
void take_counts(Step& step, const Plan& plan, const codegen::Slots& counts) {
  if (counts.empty()) return;
  NameSet used = sizes_in(step.kernel);
  for (const size_t buffer : step.buffers) {
    used.merge(sizes_in(plan.buffers[buffer].shape));
    if (plan.buffers[buffer].space == Space::Output) used.insert(codegen::kHasFailed);
  }
  step.kernel.counts = counts;
  std::erase_if(step.kernel.counts, [&](const auto& x) { return !used.contains(x.first); });
}

/// This is half the work of planning, which even a warm start does.
void write_programs(const std::vector<Step*>& steps, const codegen::Target& target, int threads) {
  const auto kernel_of = [](const Step* step) { return &step->kernel; };
  std::vector<codegen::Programs> programs =
      generate(transformed(steps, kernel_of), target, threads);
  for (size_t i = 0; i < steps.size(); ++i) steps[i]->programs = std::move(programs[i]);
}

void write_programs(Plan& plan, const codegen::Target& target, int threads) {
  for (Steps* steps : {&plan.preparation, &plan.steps}) {
    std::vector<Step*> all;
    for (Step& step : *steps) all.push_back(&step);
    write_programs(all, target, threads);
  }
}

codegen::Programs programs_of(const Plan& plan) {
  codegen::Programs programs;
  for (const Steps* steps : {&plan.steps, &plan.preparation}) {
    for (const Step& step : *steps) programs = concatenated(std::move(programs), step.programs);
  }
  return programs;
}

bool Plan::needs_wide_indices(const Bounds& sizes) const {
  return std::ranges::any_of(element_counts, [&](const Sym& count) {
    return !count.is_constant() && sizes.most(count) > kMostNarrowElements;
  });
}

Plan make_plan(const Graph& graph, const Annotations& annotations, const codegen::Target& target,
               Regime regime, int threads) {
  const Stage stage("plan");
  std::optional<Graph> simpler;
  if (regime.sizes_agree && sizes_agree(graph, annotations.counts) != 1)
    simpler = raise_operations(assume_sizes_agree(graph, annotations.counts));
  Lowered lowered = lower(simpler ? *simpler : graph, annotations, target, regime.has_many_rows);
  log(LogLevel::Debug, "lowered for {}:\n{}", target, lowered.graph);
  Plan plan = Planner(lowered, target, regime.wide_indices).plan();
  plan.graph = std::make_shared<const Graph>(std::move(lowered.graph));
  for (Step& step : plan.steps) take_counts(step, plan, annotations.counts);
  write_programs(plan, target, threads);
  return plan;
}

}  // namespace ingot::jit
