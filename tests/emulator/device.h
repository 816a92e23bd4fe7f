// A third device: it runs the GPU's generated source on the CPU, with the intrinsics swapped.
#pragma once

#include "runtime/device/device.h"
#include "tests/emulator/machine.h"

namespace ingot::emulator {

std::unique_ptr<runtime::Device> open(const codegen::Target& target,
                                      Instruction broken = Instruction::None);

}  // namespace ingot::emulator
