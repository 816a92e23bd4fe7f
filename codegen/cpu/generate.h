// The CPU back end. It prints LLVM IR with explicit vectors, which codegen/llvm compiles.
#pragma once

#include "codegen/program.h"

namespace ingot::codegen::cpu {

Program generate(const LoopNest& nest, const Kernel& kernel, const Target& target);
Program generate(const MatrixProduct& product, const Kernel& kernel, const Target& target);
Program generate(const Attention& attention, const Kernel& kernel, const Target& target);
/// It has nothing to compile: see operation.h.
Program generate(const Operation& operation, const Kernel& kernel, const Target& target);

}  // namespace ingot::codegen::cpu
