// Measuring inferences, and their kernels one by one.
#pragma once

#include "runtime/exec/context.h"

namespace ingot::runtime {

/// The microseconds that they take as one recording.
double time_launches(Queue& queue, const Launches& launches, int repeats);

struct Timings {
  std::vector<double> milliseconds;  ///< Of an inference, in each round, sorted.
  double enqueue_microseconds = 0;   ///< The median of what it takes the host to start one.
};

/// After a warm-up. A round is ten inferences, or one if that is long.
Timings time_inferences(Context& context, int rounds);

/// The places, in the binding, of steps that do equal work. In the order of the first of each.
struct Alike {
  Digest key;
  std::vector<size_t> steps;
};
std::vector<Alike> find_alike(const Inference& inference);

/// The microseconds that `launch` takes in a chain of its like. It does the work of the first of
/// `alike`, taking the weights of each in turn, so that they come from as far as in an inference.
double time_kernel(Queue& queue, const Inference& inference, const Alike& alike,
                   const Launch& launch);

/// As Context::observe, but a subgraph in a loop is shown on its first trip only.
void observe_each_once(Context& context, const Observer& observer);

/// Runs an inference step by step, calling `visit` for the first of each Alike when its inputs are
/// ready. `visit` may write that step's outputs. Aliased inputs end as they began.
void step_through(Context& context, const Inference& inference,
                  const std::function<void(const Alike&)>& visit);

/// The microseconds of each step.
std::vector<double> time_kernels(Context& context, const Inference& inference);

/// Times up to `candidates` programs for each distinct step, on the context's inputs, and keeps the
/// fastest that gives the same results. Steps that were tuned before are left as they are.
void tune(Context& context, int candidates);

}  // namespace ingot::runtime
