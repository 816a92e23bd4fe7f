// Runs an engine on the tensors that ONNX Runtime gives its node.
#pragma once

#include <mutex>

#include "ingot/runtime.hpp"
#include "integrations/onnxruntime/settings.h"

namespace ingot::ort {

class FusedNode : public OrtNodeComputeInfo {
 public:
  /// The engine's ports have the names of the node's values. `settings` must outlive it.
  FusedNode(Ort::ConstNode node, const Engine& engine, const Runtime& runtime,
            const Settings& settings);
  ~FusedNode();
  FusedNode(const FusedNode&) = delete;
  FusedNode& operator=(const FusedNode&) = delete;

 private:
  class Runner;

  /// Its outputs are ready when it returns. Many threads may call it at once.
  void compute(Ort::KernelContext call);
  std::unique_ptr<Runner> take_runner();

  Runtime runtime_;
  Model model_;
  const Settings& settings_;
  /// For each port of the engine, its place among the node's.
  std::map<std::string, size_t> inputs_;
  std::map<std::string, size_t> outputs_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Runner>> idle_;
};

}  // namespace ingot::ort
