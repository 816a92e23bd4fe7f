// Finds the transposition in a map.
#pragma once

#include "codegen/spec/kernel.h"

namespace ingot::codegen::cuda::transpose {

/// The map's loops, as a batch of matrices. Its result lies row after row.
struct Turn {
  Loops batch;
  Loops rows;
  Loops columns;
  /// The largest parts of the map that read nothing that lies as the result does, and something
  /// that lies column after column.
  Exprs turned;
};

/// Nothing unless the matrices are large enough for a warp's plain loads to be scattered.
std::optional<Turn> find_turn(const Kernel& kernel, const ir::SymValues& sizes);

}  // namespace ingot::codegen::cuda::transpose
