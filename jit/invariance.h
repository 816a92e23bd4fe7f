// What is the same in every inference, and so can be computed once, at load.
#pragma once

#include "jit/views.h"

namespace ingot::jit {

enum class Variance : uint8_t {
  Fixed,    ///< Made of literals alone.
  Weights,  ///< Made of weights too.
  Varies,   ///< With the inputs, or with their sizes.
};

NodeMap<Variance> find_variance(const Graph& graph);

}  // namespace ingot::jit
