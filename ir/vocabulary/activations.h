// The activations that are both layers of their own and parts of a recurrent cell.
#pragma once

#include "ir/vocabulary/ops.h"

namespace ingot::ir {

/// One that lacks an alpha or a beta ignores it.
Value activate(Activation kind, Value x, double alpha = 0, double beta = 0);

}  // namespace ingot::ir
