// The algorithms that the CPU's kernels call, each for one row. See codegen/cpu/composite.cpp.
#pragma once

#include <string>
#include <vector>

namespace ingot::codegen::llvm_module {

struct Routine {
  std::string name;  ///< Such as sort.float32.
  void* address;
};

std::vector<Routine> routines();

}  // namespace ingot::codegen::llvm_module
