// The last pass over the graph: after it, each node is something that the target's kernels do.
#pragma once

#include "codegen/target.h"
#include "jit/lower/annotations.h"
#include "jit/lower/layouts.h"

namespace ingot::jit {

struct Lowered {
  Graph graph;  ///< It has no Conv, and each output is a Copy or a Scatter of its own.
  Layouts layouts;
  Values in_place{};  ///< Scatters into the memory of their own first input.
  Values last{};      ///< Copies that overwrite an input, and so must wait for all its readers.
  Names narrowed{};
};

Lowered lower(const Graph& graph, const Annotations& annotations, const codegen::Target& target,
              bool has_many_rows);

}  // namespace ingot::jit
