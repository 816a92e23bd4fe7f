// The CPU back end. It prints LLVM IR with explicit vectors, which codegen/llvm compiles.
#pragma once

#include "codegen/program.h"

namespace ingot::codegen::cpu {

Program generate(const LoopNest& nest, const Kernel& kernel, const Target& target);
Program generate(const MatrixProduct& product, const Kernel& kernel, const Target& target);
Program generate(const Attention& attention, const Kernel& kernel, const Target& target);
Program generate(const Composite& composite, const Kernel& kernel, const Target& target);
/// It has nothing to compile.
Program generate(const Plugin& plugin, const Kernel& kernel, const Target& target);

/// Whether it has a kernel for this composite operation.
bool takes(const ir::Node& node);

// On the CPU a plugin is a function of the app's, and its program only describes the call.

struct PluginCall {
  struct Operand {
    DType type;
    Ints shape;
    uint64_t address;
  };

  /// From the arguments of a launch.
  PluginCall(const Plugin& plugin, std::span<const uint64_t> arguments);

  std::vector<Operand> inputs;
  std::vector<Operand> outputs;
  std::map<std::string, ir::Scalar> numbers;  ///< Its attributes and named dimensions.
};

}  // namespace ingot::codegen::cpu
