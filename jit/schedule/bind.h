// A plan with its sizes known: which program each step runs, and where its buffers are.
// Where only a size's bound is known, grids and buffers are enough for anything up to that.
#pragma once

#include "jit/fuse/plan.h"

namespace ingot::jit {

struct BoundStep {
  const Step* step = nullptr;
  const codegen::Program* program = nullptr;
  int64_t blocks = 0;
  Ints scalars;
  codegen::TensorMaps maps;  ///< Whose Syms are constants.
  Ints follows{1};           ///< How far back the steps are that must end before this one starts.
  int64_t workspace = 0;     ///< An offset in the arena.
  int64_t counters = 0;      ///< An offset in theirs.
};

struct Binding {
  std::vector<BoundStep> steps;  ///< Without those that have nothing to do.
  Ints offsets;                  ///< For each of the plan's buffers that is in the arena.
  int64_t arena_bytes = 0;
  int64_t counter_bytes = 0;
};

/// The first of the step's programs that suits these sizes.
const codegen::Program& suited_program(const Step& step, const ir::Bounds& sizes);
BoundStep bind_step(const Step& step, const codegen::Program& program, const ir::Bounds& sizes);

/// Buffers that `is_in_arena` share memory when their lives do not overlap.
Binding lay_out(const Plan& plan, std::vector<BoundStep> steps, const ir::Bounds& sizes,
                const std::function<bool(size_t buffer)>& is_in_arena);

/// The steps of an inference, each with its suited program.
std::vector<BoundStep> bind_steps(const Steps& steps, const ir::Bounds& sizes);
/// Orders them as the target allows, and lays out the plan's arena.
Binding bind_plan(const Plan& plan, std::vector<BoundStep> steps, const ir::Bounds& sizes);

/// Every allocation starts at a multiple of this.
constexpr int64_t kAlignment = 256;

// Independent branches of small kernels run side by side, since none fills a GPU alone.

/// Makes each step follow only those that it must, within runs that write little in all. That
/// bounds the memory that can no longer be shared.
void untie_branches(const Plan& plan, std::vector<BoundStep>& steps, const ir::Bounds& sizes);

/// For each step, the last that may be running at the same time.
std::vector<size_t> find_horizons(const std::vector<BoundStep>& steps);

}  // namespace ingot::jit
