// Tells a back end which products are convolutions, so that it can fetch their windows as such.
#pragma once

#include "jit/evaluator.h"

namespace ingot::jit {

/// Whether the rows of `a` are the windows of [N, 1, C, ...], as convolutions are lowered.
std::optional<codegen::SlidingWindow> find_sliding_window(Value a, Evaluator& evaluator);

}  // namespace ingot::jit
