// The last pass over the graph: after it, each node is something that the target's kernels do.
#pragma once

#include "codegen/target.h"
#include "ir/engine.h"
#include "jit/layouts.h"

namespace ingot::jit {

/// Kernels are made by recursion along their nodes, so longer chains are cut into several.
constexpr int64_t kLongestChain = 256;

struct Lowered {
  Graph graph;  ///< It has no Conv, and each output is a Copy or a Scatter of its own.
  Layouts layouts;
  Values in_place{};  ///< Scatters into the memory of their own first input.
  Values last{};      ///< Copies that overwrite an input, and so must wait for all its readers.
};

Lowered lower(const Graph& graph, const Aliases& aliases, const Frames& frames,
              const codegen::Target& target);

}  // namespace ingot::jit
