// A long kernel as several launches, each of a range of its blocks, so that other work on the GPU
// gets a turn between them.
#pragma once

#include "runtime/device/device.h"

namespace ingot::runtime {

/// Runs it within the target's limit, if there is one: a few blocks at first, and more once it has
/// timed those. Gives the blocks at which slices should end from now on, of which the last is its
/// own end.
Ints launch_in_slices(Queue& queue, const Launch& launch, const codegen::Target& target);

/// Each slice waits for the one before it, since kernels side by side would add up.
Launches sliced(const Launches& launches, const std::vector<Ints>& ends);

}  // namespace ingot::runtime
