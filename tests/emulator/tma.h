// TMA, as the PTX manual describes it.
#pragma once

#include "runtime/device/device.h"
#include "tests/emulator/machine.h"

namespace ingot::emulator {

/// The copies that bring a box to the shared memory from `to` on.
std::vector<Copy> pieces_of(const runtime::Launch& launch, const Box& box, unsigned to);

}  // namespace ingot::emulator
