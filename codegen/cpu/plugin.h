// On the CPU a plugin is a function of the app's, and its program only describes the call.
#pragma once

#include "codegen/program.h"

namespace ingot::codegen::cpu {

struct PluginCall {
  struct Operand {
    DType type;
    Ints shape;
    uint64_t address;
  };

  /// From the arguments of a launch.
  PluginCall(const Operation& operation, std::span<const uint64_t> arguments);

  std::vector<Operand> inputs;
  std::vector<Operand> outputs;
  std::map<std::string, ir::Scalar> numbers;  ///< Its attributes and named dimensions.
};

}  // namespace ingot::codegen::cpu
