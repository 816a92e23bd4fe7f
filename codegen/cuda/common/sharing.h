// Fewer programs to compile: those that differ only in some numbers take them as arguments.
#pragma once

#include "codegen/program.h"

namespace ingot::codegen::cuda {

/// Gives those that are alike but for their blanks one source. A program gives way to a stand-in
/// where that spares a source, and in a plan with many sources even at a small loss. No blanks or
/// stand-ins are left.
void share_code(const std::vector<Program*>& programs);

}  // namespace ingot::codegen::cuda
