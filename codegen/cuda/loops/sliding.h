// Reductions over a sliding window, such as depthwise convolutions and pools. Neighbouring windows
// read mostly the same elements, so a thread does a run of them, and loads each element once.
#pragma once

#include "codegen/spec/kernel.h"

namespace ingot::codegen::cuda::loops {

/// Windows follow the parallel loop before the last, which is over channels. Taps are the last
/// inner loop.
struct Slide {
  Sym windows;
  int64_t taps;
  int64_t stride;
  int64_t dilation;

  /// Of one row of the input, for so many windows.
  [[nodiscard]] int64_t elements_for(int64_t run) const {
    return (run - 1) * stride + (taps - 1) * dilation + 1;
  }
};

std::optional<Slide> find_slide(const Kernel& kernel);

/// Unroll-and-jam: each step of the result's nest does `run` windows, with the loop over the taps
/// written out. There must be at least so many.
Kernel jammed(const Kernel& kernel, const Slide& slide, int64_t run);

}  // namespace ingot::codegen::cuda::loops
