// Turns the flow that the device does into kernels.
#pragma once

#include "jit/schedule/schedule.h"

namespace ingot::jit {

/// Each run of such tasks becomes up to two subgraphs of one kernel each: the first works out sizes
/// and decides, and the second hands tensors on. A Branch or a Loop stays, after the run that
/// decides whether it is entered.
void add_steering(Schedule& schedule);

}  // namespace ingot::jit
