// How much of a device's memory a shape takes.
#pragma once

#include "runtime/exec/model.h"

namespace ingot::runtime {

/// In bytes. All but the weights are for one context.
struct Needs {
  int64_t weights = 0;
  int64_t scratch = 0;
  int64_t counters = 0;
  int64_t inputs = 0;
  int64_t outputs = 0;
  bool are_exact = true;  ///< With several subgraphs, they are only the least that it takes.
};

/// Enough for the generic kernels and for the special ones. The weights are loaded.
Needs find_needs(Model& model, const ir::SymValues& sizes);
/// Of scratch and counters, with the generic kernels of the usual plans. It compiles nothing.
Needs generic_needs(Model& model, const ir::SymValues& sizes);

/// Before anything is loaded. Without sizes, it counts only the weights.
int64_t least_bytes(const ir::Engine& engine, const jit::Schedule& schedule,
                    const std::vector<jit::Plan>& usual_plans,
                    const std::optional<ir::SymValues>& sizes, int64_t weight_budget);

}  // namespace ingot::runtime
