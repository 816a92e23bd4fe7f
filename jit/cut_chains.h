// Views and concats cost no kernel: their readers work out where each element lies. That
// arithmetic doubles with each reshape of a transposed tensor, and grows with each part of a
// concat.
#pragma once

#include "jit/views.h"

namespace ingot::jit {

/// Kernels are made by recursion along their nodes, so longer chains are cut into several.
constexpr int64_t kLongestChain = 256;

/// Whether `x` has too many parts for its readers to choose among, and so needs a buffer.
bool is_wide_concat(Value x);

/// Whether a kernel should store the element at this place rather than carry its index further.
bool is_too_intricate(const Place& place);

/// Puts copies where the index arithmetic would pass a fixed size, so that planning takes time in
/// proportion to the graph.
Graph cut_chains(const Graph& graph);

}  // namespace ingot::jit
