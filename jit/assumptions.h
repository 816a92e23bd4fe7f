// Sizes that are broadcast together are nearly always equal, and much simplifies once that is
// known.
#pragma once

#include "jit/views.h"

namespace ingot::jit {

/// The condition that no size is stretched from 1 to meet another that is unknown too.
Sym sizes_agree(const Graph& graph);

/// The graph for the sizes that meet that condition.
Graph assume_sizes_agree(const Graph& graph);

}  // namespace ingot::jit
