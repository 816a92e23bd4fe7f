// How gathers and scatters read their indices.
#pragma once

#include "aot/call.h"

namespace ingot::aot {

/// Positions that follow input 1 along one axis, and are its own index along the others.
Values element_positions(Call& call);

/// Positions whose leading coordinates, after the batch's, are the rows of `indices`.
Values tuple_positions(Value x, Value indices, int64_t batch_rank);

}  // namespace ingot::aot
