// What a kernel checks as it runs, in the words that the user then hears.
#pragma once

#include "jit/plan.h"

namespace ingot::jit {

/// Of a Gather or a Scatter, whose positions come from data.
Hazard bad_index(ir::Value x);

/// Of `x`, which the build narrowed, and which a kernel of these layers stores. `root` is the node
/// that the kernel is built around.
Hazard overflow(ir::Value x, ir::Value root, const ir::Names& layers,
                const ir::NodeMap<ir::Values>& users);

}  // namespace ingot::jit
