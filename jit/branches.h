// Independent branches of small kernels run side by side, since none fills a GPU alone.
#pragma once

#include "jit/bind.h"

namespace ingot::jit {

/// Makes each step follow only those that it must, within runs that write little in all. That
/// bounds the memory that can no longer be shared.
void untie_branches(const Plan& plan, std::vector<BoundStep>& steps, const ir::SymValues& sizes);

/// For each step, the last that may be running at the same time.
std::vector<size_t> find_horizons(const std::vector<BoundStep>& steps);

}  // namespace ingot::jit
