// Rounds what products read to codes of 8 bits, so that tensor cores multiply the codes.
//
// An activation is a value that products multiply by their weights, and is named after them. Or it
// is a convolution's result that is stored only to be added to another's.
#pragma once

#include <set>

#include "ir/engine/engine.h"

namespace ingot::aot {

/// Adds an output "range NAME" for each activation that could be quantized, with its least and its
/// largest element. The layers that match `kept` have none.
void observe_activations(ir::Graph& graph, const ir::Names& kept);

/// The least and the most that each is expected to hold, by name.
using ActivationRanges = std::map<std::string, std::pair<double, double>>;

/// `codes` is Int8 or Float8E4M3FN. Gives the layers whose weights must be quantized to match.
std::set<std::string> quantize_activations(ir::Graph& graph, const ActivationRanges& ranges,
                                           ir::DType codes, const ir::Names& kept);

}  // namespace ingot::aot
