// How a kernel steers the CUDA graph that it is in. Tests swap this file for one that runs on a
// CPU.
#pragma once

#include "intrinsics.cuh"

// The driver supplies it, as it loads the kernel.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" __device__ __cudart_builtin__ void cudaGraphSetConditional(unsigned long long handle,
                                                                      unsigned value);

namespace ingot {

INGOT_INLINE void set_conditional(int64 handle, bool value) {
  cudaGraphSetConditional(handle, value);
}

}  // namespace ingot
