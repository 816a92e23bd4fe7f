// RoiAlign on a CPU. A task is one row of a region's bins, and vectors run along the channels.
#pragma once

#include "codegen/program.h"

namespace ingot::codegen::cpu {

Program generate_roi_align(const Composite& pool, const Kernel& kernel, const Target& target);

}  // namespace ingot::codegen::cpu
