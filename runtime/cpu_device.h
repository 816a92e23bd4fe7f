#pragma once

#include "runtime/device.h"

namespace ingot::runtime {

/// With zero threads, it takes one for each processor.
std::unique_ptr<Device> open_cpu(int threads);

}  // namespace ingot::runtime
