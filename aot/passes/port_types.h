// An app's frames are often of another type than the model's inputs and outputs. Conversions at the
// graph's edges fuse into its first and last kernels, and spare the app its own.
#pragma once

#include "ir/graph.h"

namespace ingot::aot {

/// For the ports that match a pattern, in which a * stands for any text. The last match counts.
using PortTypes = std::vector<std::pair<std::string, ir::DType>>;

ir::Graph convert_ports(const ir::Graph& graph, const PortTypes& inputs, const PortTypes& outputs);

}  // namespace ingot::aot
