// A plan's steps with their kernels. The generic edition runs any sizes. A special one is for some
// sizes alone, on this very device, with the tactics that tuning found.
#pragma once

#include "jit/bind.h"
#include "runtime/supply.h"

namespace ingot::runtime {

struct Edition {
  std::shared_ptr<const jit::Steps> steps;  ///< Not to be read until the kernels are ready.
  std::shared_ptr<const Kernels> kernels;
  bool is_special = false;
  ir::SymValues sizes{};                     ///< Those that it was made for.
  std::shared_ptr<const Tactics> tactics{};  ///< Those of tuning in a special one's steps.
};

/// Steps with equal keys take equally long. It is the same whatever tactic tuning has chosen, and
/// takes sizes that are not given for zero.
Digest work_key(const jit::Step& step, const ir::SymValues& sizes);

/// What a special edition is made from. Sizes that are not given stay unknown.
struct Specialty {
  std::shared_ptr<const jit::Plan> plan;
  ir::SymValues sizes;
  codegen::Target target;
  bool rewrites;  ///< Else the plan's programs are for these sizes and this target already.
  std::shared_ptr<const Tactics> tactics{};  ///< An earlier edition's, in place of the supply's.
};

/// The steps of the edition. It compiles nothing.
jit::Steps write_steps(Supply& supply, const Specialty& specialty, Tactics* used = nullptr);
Edition make_edition(Supply& supply, const Specialty& specialty);
/// It does not wait.
Edition order_edition(Supply& supply, const Specialty& specialty);

}  // namespace ingot::runtime
