// How long a plan should take on a GPU that need not be there.
#pragma once

#include "jit/schedule/bind.h"

namespace ingot::jit {

/// Each buffer once, or the part of it that the kernel can reach.
int64_t bytes_touched(const Plan& plan, const Step& step, const ir::SymValues& sizes);

struct Estimate {
  std::vector<double> steps;  ///< In microseconds, each by itself.
  double microseconds = 0;    ///< Of all, of which some run side by side.
};

/// For an inference that follows another, with specialized kernels.
Estimate estimate_time(const Plan& plan, const Binding& binding, const codegen::Target& target,
                       const ir::SymValues& sizes);

}  // namespace ingot::jit
