// Runs blocks of an emulated kernel, with a fiber for each thread.
#pragma once

#include <functional>

#include "runtime/device/device.h"
#include "tests/emulator/machine.h"

namespace ingot::emulator {

struct Kernel : runtime::Function {
  Entry* entry = nullptr;
  int threads = 0;
  int64_t shared_bytes = 0;
  Instruction broken = Instruction::None;
};

/// Whether these bytes lie within one allocation.
using MemoryMap = std::function<bool(runtime::Address start, int64_t bytes)>;

/// Each thread runs on until it must wait, and odd blocks take their threads in reverse, so a
/// missing barrier gives wrong results. Fails for any other fault that it sees.
void run(const runtime::Launch& launch, const MemoryMap& is_allocated);

}  // namespace ingot::emulator
