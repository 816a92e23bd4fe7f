// Which values get a buffer. The rest are computed again by each kernel that reads them.
#pragma once

#include "jit/evaluator.h"
#include "jit/fusion.h"

namespace ingot::jit {

Memory choose_stored(const Lowered& lowered, const std::vector<Group>& groups,
                     const NodeMap<Variance>& variance);

}  // namespace ingot::jit
