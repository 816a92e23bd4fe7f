// An engine as a tree of tasks. Most run a subgraph, which has no flow and is planned as a list of
// kernels. Between them the host branches, loops, or waits for a count. A model that data does not
// steer is the simplest case: one task, with one subgraph.
#pragma once

#include "jit/expand/expand.h"
#include "jit/fuse/plan.h"

namespace ingot::jit {

struct Subgraph {
  struct Export {
    ir::Value value;
    std::optional<size_t> output{};  ///< The engine's output that it is written to, if any.
  };

  ir::Graph graph;
  Annotations annotations;
  // The nodes of the schedule's graph that its inputs and its outputs stand for.
  ir::Values imports;
  std::vector<Export> exports;

  ir::Names shaping;   ///< The sizes that its kernels are specialized or bound for.
  ir::Names shifting;  ///< The others that it reads, such as a loop's trip: mere arguments.
  ir::Sym sizes_agree;
  bool is_foreseen = true;  ///< The inputs' shapes decide its kernels and its memory.
  bool is_in_loop = false;
  /// What the inputs' shapes decide of the branches and loops around it: 0 if it will not run.
  ir::Sym is_allowed = 1;
  bool is_steered = false;  ///< Data decides of one of them whether it is entered.

  [[nodiscard]] bool may_run(const ir::SymValues& given) const {
    return evaluate(is_allowed, given) != 0;
  }
  /// Those of the sizes that follow from the inputs' shapes that it reads.
  [[nodiscard]] ir::SymValues own_sizes(const ir::SymValues& given) const;
  /// If it is foreseen: those, and zero for the shifting ones.
  [[nodiscard]] ir::SymValues foreseen_sizes(const ir::SymValues& given) const;

  [[nodiscard]] Plan plan(const codegen::Target& target, Regime regime, int threads) const {
    return make_plan(graph, annotations, target, regime, threads);
  }
  /// The plan that these sizes need.
  [[nodiscard]] Plan plan_for(const codegen::Target& target, const ir::SymValues& sizes,
                              int threads) const;
  /// One for each regime that any sizes can lead to.
  [[nodiscard]] std::vector<Plan> all_plans(const codegen::Target& target, int threads) const;
};

struct Task {
  ir::Value flow;  ///< One of ir/flow_ops.h, or null if it runs a subgraph.
  size_t subgraph = 0;
  std::vector<Task> body{};  ///< Of a Branch or a Loop.
  ir::Values arithmetic{};   ///< Of a Measure that the host can work out alone.
  ir::Values releases{};     ///< What no task reads once this one has ended.
};

using Tasks = std::vector<Task>;

/// The last task runs the last subgraph, which writes the engine's outputs. Only a cache that grows
/// in place may be written sooner.
struct Schedule : Expanded {
  /// Nodes are computed as late as their scope allows, which keeps subgraphs large. Views and what
  /// follows from weights are not passed between subgraphs: each has its own.
  Schedule(const ir::Engine& engine, const codegen::Target& target);

  /// For the sizes that engines mostly meet.
  [[nodiscard]] std::vector<Plan> usual_plans(const codegen::Target& target, int threads) const;

  std::deque<Subgraph> subgraphs;
  Tasks tasks;
  /// It waits for a count, or draws random numbers. Else equal shapes lead to equal launches.
  bool needs_host = false;
};

}  // namespace ingot::jit
