// A model's own graph as a report, with the types that the builder has found for its values.
#pragma once

#include "aot/network.h"
#include "aot/onnx/wire.h"
#include "support/json.h"

namespace ingot::api {

/// For each layer that was added, by name, the types of its outputs.
using LayerResults = std::map<std::string, ir::Names>;

Json graph_report(const aot::onnx::Model& model, const LayerResults& results,
                  const aot::Findings& findings);

}  // namespace ingot::api
