// Divides a graph between Ingot, which gets parts of it as engines, and the session's other
// providers. Whether Ingot can take a node is found by building it.
#pragma once

#include "integrations/onnxruntime/settings.h"

namespace ingot::ort {

/// No path between two of its nodes leaves it. The engine's ports have their values' names.
struct Part {
  std::vector<const OrtNode*> nodes;
  Engine engine;
};

std::vector<Part> partition(Ort::ConstGraph graph, const Settings& settings,
                            const Ort::Logger& logger);

}  // namespace ingot::ort
