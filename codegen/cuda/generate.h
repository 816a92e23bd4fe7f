// The CUDA back end: for each family of kernels, the two functions of codegen/program.h.
#pragma once

#include "codegen/program.h"

namespace ingot::codegen::cuda {

Programs generate(const LoopNest& nest, const Kernel& kernel, const Target& target);
Programs generate(const MatrixProduct& product, const Kernel& kernel, const Target& target);
Programs generate(const Attention& attention, const Kernel& kernel, const Target& target);
Programs generate(const Foreign& foreign, const Kernel& kernel, const Target& target);

Candidates candidates(const LoopNest& nest, const Kernel& kernel, const Target& target,
                      const ir::SymValues& sizes);
Candidates candidates(const MatrixProduct& product, const Kernel& kernel, const Target& target,
                      const ir::SymValues& sizes);
Candidates candidates(const Attention& attention, const Kernel& kernel, const Target& target,
                      const ir::SymValues& sizes);

Candidates candidates(const Foreign& foreign, const Kernel& kernel, const Target& target,
                      const ir::SymValues& sizes);

}  // namespace ingot::codegen::cuda
