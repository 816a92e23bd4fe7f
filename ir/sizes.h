// From the shapes of a run's inputs to the values of a graph's symbols.
#pragma once

#include "ir/graph.h"

namespace ingot::ir {

/// Fails, naming the input, unless `shape` has its rank and its fixed dimensions.
void check_input_shape(Value input, const Ints& shape);

/// Fails if the shapes, given in the order of the inputs, break one of the graph's constraints.
/// Of the late sizes, it gives those that are measured before any data is needed.
SymValues bind_sizes(const Graph& graph, const std::vector<Ints>& input_shapes);

/// The same by name. An input whose shape is fixed may be left out.
SymValues bind_named_sizes(const Graph& graph, const std::map<std::string, Ints>& shapes);

}  // namespace ingot::ir
