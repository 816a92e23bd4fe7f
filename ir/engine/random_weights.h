#pragma once

#include <functional>

#include "ir/tensor.h"

namespace ingot::ir {

/// Makes up values for a stripped weight, and passes them to `write` piece by piece. They depend
/// on the seed alone, are never zero, and are small enough that activations stay finite.
void invent_weight(const Tensor& weight, uint64_t seed, const std::function<void(Bytes)>& write);

}  // namespace ingot::ir
