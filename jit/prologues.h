// Prologue fusion. A norm of one row is far less work than a launch, so the product that alone
// reads it computes it in each block, while its weights are on their way.
#pragma once

#include "jit/fusion.h"

namespace ingot::jit {

/// The norm's group, for its own anchor and for the product's. Its last member is the row.
NodeMap<const Group*> find_prologues(const Lowered& lowered, const std::vector<Group>& groups,
                                     const NodeMap<Variance>& variance,
                                     const codegen::Target& target);

}  // namespace ingot::jit
