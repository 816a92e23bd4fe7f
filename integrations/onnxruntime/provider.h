// The execution provider of one session.
#pragma once

#include "ingot/runtime.hpp"
#include "integrations/onnxruntime/settings.h"

namespace ingot::ort {

class Provider : public OrtEp {
 public:
  Provider(const OrtSessionOptions& session, const std::string& device, const OrtLogger& logger);

 private:
  void claim_nodes(Ort::ConstGraph graph, OrtEpGraphSupportInfo* claims);
  Engine engine_of(Ort::ConstGraph part);
  void compile(std::span<const OrtGraph*> parts, const OrtNode** fused,
               OrtNodeComputeInfo** compiled, OrtNode** context_nodes);

  Settings settings_;
  Runtime runtime_;
  Ort::Logger logger_;
  /// Of the parts that were last claimed, by the number of each of their nodes.
  std::map<size_t, Engine> engines_;
  bool shares_nodes_ = false;  ///< With other providers.
};

}  // namespace ingot::ort
