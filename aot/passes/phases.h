// Speech models take the phase of bins so quiet that float32 would leave 0 / 0. So a transform
// whose results are divided by gets float64, as does its window's product, which is then exact. A
// GPU does such a transform in pairs of floats.
#pragma once

#include "ir/graph.h"

namespace ingot::aot {

ir::Graph widen_phases(const ir::Graph& graph);

}  // namespace ingot::aot
