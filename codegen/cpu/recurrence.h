// A whole LSTM, GRU or RNN on a CPU. A task takes a few sequences through all the steps of one
// direction, so that direction's recurrent weights stay in its core's cache, and no thread waits.
#pragma once

#include "codegen/program.h"

namespace ingot::codegen::cpu {

bool takes_recurrence(const ir::Node& node);
Program generate_recurrence(const Composite& layer, const Kernel& kernel, const Target& target);

}  // namespace ingot::codegen::cpu
