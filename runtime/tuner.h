#pragma once

#include "runtime/context.h"

namespace ingot::runtime {

/// Times up to `candidates` programs for each distinct step, on the context's inputs, and keeps the
/// fastest that gives the same results. Steps that were tuned before are left as they are.
void tune(Context& context, int candidates);

}  // namespace ingot::runtime
