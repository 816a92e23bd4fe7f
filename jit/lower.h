// The last pass over the graph: after it, each node is something that the target's kernels do.
#pragma once

#include "codegen/target.h"
#include "ir/engine.h"
#include "jit/layouts.h"

namespace ingot::jit {

/// What the engine says of a graph, beyond its nodes.
struct Annotations {
  Aliases aliases{};
  Frames frames{};
  Names narrowed{};     ///< As the engine's.
  Names coordinates{};  ///< The outputs that later graphs take for positions, sizes or angles.
};

struct Lowered {
  Graph graph;  ///< It has no Conv, and each output is a Copy or a Scatter of its own.
  Layouts layouts;
  Values in_place{};  ///< Scatters into the memory of their own first input.
  Values last{};      ///< Copies that overwrite an input, and so must wait for all its readers.
  Names narrowed{};
};

Lowered lower(const Graph& graph, const Annotations& annotations, const codegen::Target& target);

}  // namespace ingot::jit
