// codegen/cuda/steer/graph_intrinsics.cuh for a CPU, where there is no graph and so no handle.
#pragma once

#include "intrinsics.cuh"

namespace ingot {

inline void set_conditional(int64 /*handle*/, bool /*value*/) { __builtin_trap(); }

}  // namespace ingot
