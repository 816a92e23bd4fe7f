// How far a model that turns a picture into a picture looks, which says how its tiles must overlap.
#pragma once

#include "ir/graph.h"

namespace ingot::aot {

/// In the input's pixels, and for both axes.
struct ReceptiveField {
  int64_t radius = 0;  ///< No output depends on an input that lies further from it.
  int64_t period = 1;  ///< Shifting the input by a multiple of this only shifts the output.

  bool operator==(const ReceptiveField&) const = default;
};

/// Of a graph with one input and one output, which are pictures. It is a proof, so there is none if
/// the model looks at the whole picture, knows where a pixel is, or does what is not understood
/// here.
std::optional<ReceptiveField> receptive_field(const ir::Graph& graph);

}  // namespace ingot::aot
