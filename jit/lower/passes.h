// The passes and the analyses of a whole graph that come before it is lowered.
#pragma once

#include "ir/passes/views.h"
#include "jit/expand/expand.h"

namespace ingot::jit {

using namespace ir;  // NOLINT(google-build-using-namespace)

// Sizes that are broadcast together are nearly always equal, and much simplifies once that is
// known.

/// The condition that no size is stretched from 1 to meet another that is unknown too. It says
/// nothing of counts, as the host cannot check those.
Sym sizes_agree(const Graph& graph, const codegen::Slots& counts);

/// The graph for the sizes that meet that condition.
Graph assume_sizes_agree(const Graph& graph, const codegen::Slots& counts);

// What is the same in every inference, and so can be computed once, at load.

enum class Variance : uint8_t {
  Fixed,    ///< Made of literals alone.
  Weights,  ///< Made of weights too.
  Varies,   ///< With the inputs, or with their sizes.
};

NodeMap<Variance> find_variance(const Graph& graph);

/// Makes one product of those that multiply the same matrix by weights, such as attention's
/// queries, keys and values. The weights and their biases are joined at load.
Graph merge_siblings(const Graph& graph);

constexpr int64_t kRowsOfExpert = 32;

/// In a mixture of experts each row is multiplied by a matrix of its own choice. Where rows are
/// many, this gathers those that chose alike into tiles of kRowsOfExpert, which read it once.
Graph group_experts(const Graph& graph);

// Rows may be rounded for quantized weights where they are so many that arithmetic is the limit.

constexpr int64_t kFewestRoundedRows = 64;

/// Zero unless `x` is a product whose rows could be.
Sym rows_to_round(Value x);
/// Of the numbers of such rows that are not constants, the one that meets the most weights, or
/// zero. It decides between two plans.
Sym dynamic_rows_to_round(const Graph& graph);

// Views and concats cost no kernel: their readers work out where each element lies. That
// arithmetic doubles with each reshape of a transposed tensor, and grows with each part of a
// concat.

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
