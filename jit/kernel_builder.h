// From a group, or from a lone stored value, to a kernel spec. Values that no consumer has a
// demand for get the layout in which the kernel writes them best.
#pragma once

#include "jit/evaluator.h"
#include "jit/fusion.h"

namespace ingot::jit {

struct BuiltKernel {
  codegen::Kernel kernel;  ///< Its buffers are not described yet.
  Values buffers;
  Names origins;
};

class KernelBuilder {
 public:
  KernelBuilder(const Layouts& layouts, Memory& memory) : layouts_(layouts), memory_(memory) {}

  BuiltKernel build(const Group& group);
  /// Computes every element of `x`. For a Scatter, these are the elements that it starts from.
  BuiltKernel build_map(Value x);
  /// Writes the updates of a Scatter that is in no group.
  BuiltKernel build_scatter(Value x);

 private:
  const Layouts& layouts_;
  Memory& memory_;
};

}  // namespace ingot::jit
