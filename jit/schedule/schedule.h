// An engine as a tree of tasks. Most run a subgraph, which has no flow and is planned as a list of
// kernels. The others branch, loop or decide sizes, on the device where they can and else on the
// host; or ranks exchange a tensor. The simplest case is one task, with one subgraph.
#pragma once

#include <set>

#include "jit/expand/expand.h"
#include "jit/fuse/plan.h"
#include "jit/schedule/cards.h"
#include "jit/schedule/counts.h"

namespace ingot::jit {

struct Subgraph {
  struct Export {
    ir::Value value;
    std::optional<size_t> output{};  ///< The engine's output that it is written to, if any.
  };

  ir::Graph graph;
  /// In place of a graph, a kernel that does flow. Its buffers are places among `values`.
  std::optional<Step> steering;
  Annotations annotations;
  // The nodes of the schedule's graph that its inputs and its outputs stand for.
  ir::Values imports;
  std::vector<Export> exports;
  size_t device = 0;        ///< Among the cards.
  bool is_closing = false;  ///< It is its device's last, and writes the outputs that are there.

  ir::Names shaping;   ///< The sizes that its kernels are specialized or bound for.
  ir::Names shifting;  ///< The others that it reads, such as a loop's trip: mere arguments.
  ir::Sym sizes_agree;
  ir::Sym has_many_rows;    ///< As its Regime does.
  bool is_foreseen = true;  ///< The inputs' shapes decide its kernels and its memory.
  bool is_in_loop = false;  ///< Of those whose trips the host starts.
  /// What the inputs' shapes decide of the branches and loops around it: 0 if it will not run.
  ir::Sym is_allowed = 1;
  bool is_steered = false;  ///< Data decides of one of them whether it is entered.

  /// Whether it works out sizes, or decides.
  [[nodiscard]] bool steers() const {
    return steering && steering->kernel.as<codegen::Steering>() != nullptr;
  }
  /// The imports, and then the exports.
  [[nodiscard]] ir::Values values() const;
  [[nodiscard]] bool may_run(const ir::SymValues& given) const {
    return evaluate(is_allowed, given) != 0;
  }
  /// Those of the sizes that follow from the inputs' shapes that it reads.
  [[nodiscard]] ir::SymValues own_sizes(const ir::SymValues& given) const;
  /// If it is foreseen: those, and zero for the shifting ones.
  [[nodiscard]] ir::SymValues foreseen_sizes(const ir::SymValues& given) const;

  /// But for its indices, which only a plan can tell.
  [[nodiscard]] Regime regime_for(const ir::SymValues& sizes) const {
    return {evaluate(sizes_agree, sizes) != 0, false, evaluate(has_many_rows, sizes) != 0};
  }
  [[nodiscard]] Plan plan(const codegen::Target& target, Regime regime, int threads) const;
  /// The plan that these sizes need.
  [[nodiscard]] Plan plan_for(const codegen::Target& target, const ir::Bounds& sizes,
                              int threads) const;
  /// One for each regime that any sizes can lead to.
  [[nodiscard]] std::vector<Plan> all_plans(const codegen::Target& target, int threads) const;
};

struct Task {
  ir::Value flow;  ///< Null if it runs a subgraph.
  size_t device = 0;
  size_t subgraph = 0;
  std::vector<Task> body{};  ///< Of a Branch or a Loop.
  ir::Values arithmetic{};   ///< Of a Measure that the host can work out alone.
  /// Of a Loop on the device, its stacks. Of a Final there, the Carried whose memory it takes.
  ir::Values holds{};
  ir::Values releases{};  ///< What no task reads once this one has ended.

  /// The sizes that the host must know, if it is to do the flow.
  [[nodiscard]] ir::Syms host_reads() const;
};

using Tasks = std::vector<Task>;

/// The last tasks run the closing subgraphs, which write the engine's outputs. Only a cache that
/// grows in place may be written sooner.
struct Schedule : Expanded {
  /// Nodes are computed as late as their scope allows, which keeps subgraphs large. Views and what
  /// follows from weights are not passed between subgraphs: each has its own.
  Schedule(const ir::Engine& engine, const Cards& cards, int64_t rank);
  Schedule(const ir::Engine& engine, const codegen::Target& target, int64_t rank = 0)
      : Schedule(engine, Cards{{target}}, rank) {}

  /// Of one device's subgraphs, for the sizes that engines mostly meet.
  [[nodiscard]] std::vector<Plan> usual_plans(const codegen::Target& target, int threads,
                                              size_t device = 0) const;

  std::deque<Subgraph> subgraphs;
  Tasks tasks;
  Counts counts;  ///< Only one GPU that works alone has any.
  ir::Values collectives;

  // Where each of the engine's ports lies, unless the app's memory is elsewhere.
  std::vector<size_t> input_devices;
  std::vector<size_t> output_devices;
  /// If there are several: by a node's id, those whose subgraphs import it.
  std::map<int, std::set<size_t>> readers;
};

}  // namespace ingot::jit
