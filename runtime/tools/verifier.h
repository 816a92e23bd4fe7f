// Checks a device's results against a reference, and finds the kernel that is to blame.
#pragma once

#include "runtime/exec/context.h"
#include "runtime/exec/subgraph_runner.h"

namespace ingot::runtime {

struct VerifyOptions {
  double tolerance = 1e-2;
  /// "cpu" or "interpreter". Empty for the CPU device, unless it is absent or the one to check.
  std::string reference{};
  /// For each output, to compare with in place of the reference's.
  std::optional<std::vector<ir::Tensor>> expected{};
};

struct Suspect {
  std::string kernel;
  ir::Names origins;
  double error = 0;        ///< Of its own making: the reference starts from the same operands.
  bool overflows = false;  ///< It gives an infinity or a NaN, where float32 would not.
};

struct Verdict {
  std::string reference;
  std::vector<double> errors;  ///< Of each output.
  bool is_right = true;
  /// If it is not right: the first kernel that overflows or is beyond the tolerance, or else the
  /// one that is furthest off. Of a loop, only the first trip is searched.
  std::optional<Suspect> suspect{};
};

/// Runs the context's inputs in a new context with the same seed, and so changes nothing in this
/// one.
Verdict verify(Context& context, const VerifyOptions& options);

// Takes an inference apart into its kernels, so that each can be checked alone.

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
