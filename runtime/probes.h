// Takes an inference apart into its kernels, so that each can be checked alone.
#pragma once

#include "runtime/inference.h"

namespace ingot::runtime {

/// One tensor that a kernel wrote, and a way to compute it again.
struct Probe {
  const jit::Step& step;
  ir::Tensor result;
  /// Gives the result from the operands, laid out alike, with no type narrower than float32.
  std::shared_ptr<const ir::Engine> engine;
  std::vector<ir::Tensor> operands;
};

/// Runs the inference step by step, until `examine` gives false.
void probe_kernels(Queue& queue, const Inference& inference,
                   const std::function<bool(const Probe&)>& examine);

}  // namespace ingot::runtime
