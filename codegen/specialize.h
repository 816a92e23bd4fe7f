// A kernel for known sizes. It reads and writes the very same buffers as the generic one, so either
// can stand in for the other at any time.
#pragma once

#include "codegen/kernel.h"

namespace ingot::codegen {

/// Sizes that are not given stay unknown. Nothing if a loop would be empty, which the back ends
/// expect only of a size that they cannot see.
std::optional<Kernel> specialize(Kernel kernel, const ir::SymValues& sizes);

}  // namespace ingot::codegen
