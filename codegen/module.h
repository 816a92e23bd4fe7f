// Several kernels in one source. NVRTC takes as long to start, and to read the headers, as to
// compile a small kernel.
#pragma once

#include "codegen/program.h"

namespace ingot::codegen {

using Batch = std::vector<const Program*>;

/// Divides programs into batches of up to `most`, each of which may become a module. The longest to
/// compile come first, and later ones are ever smaller, so that the threads end together.
std::vector<Batch> in_batches(Batch programs, size_t most, int threads);

/// That of one program is the program itself.
struct Module {
  explicit Module(const Batch& batch);

  Program whole;  ///< For a compiler, and not to be launched.
  std::vector<std::string> entries;
};

}  // namespace ingot::codegen
