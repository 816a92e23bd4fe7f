// EPContext nodes, by which an ONNX model holds an engine or names its file.
#pragma once

#include "integrations/onnxruntime/settings.h"

namespace ingot::ort {

/// Whether it is an EPContext node of this provider.
bool holds_an_engine(Ort::ConstNode node);
Engine read_engine(Ort::ConstNode node, Ort::ConstGraph graph, const ContextModel& model);
/// One that stands for the node that `graph` was fused into. It may write the engine's file.
Ort::Node make_context_node(const Engine& engine, Ort::ConstNode fused, Ort::ConstGraph graph,
                            const ContextModel& model);

}  // namespace ingot::ort
