// The GPUs that an engine is divided among.
#pragma once

#include "codegen/target.h"

namespace ingot::jit {

struct Card {
  codegen::Target target;
  int64_t free_bytes = INT64_MAX;
  double share = 0;  ///< Of the work, against the others'. Zero leaves it to its speed.
};

using Cards = std::vector<Card>;

}  // namespace ingot::jit
