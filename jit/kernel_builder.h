// From a group, or from a lone stored value, to a kernel spec. Values that no consumer has a
// demand for get the layout in which the kernel writes them best.
#pragma once

#include "jit/evaluator.h"
#include "jit/fusion.h"

namespace ingot::jit {

struct BuiltKernel {
  codegen::Kernel kernel;  ///< Its buffers are not described yet.
  Values buffers;
  Values credited;
  std::vector<Check> checks{};
};

class KernelBuilder {
 public:
  KernelBuilder(const Lowered& lowered, Memory& memory)
      : layouts_(lowered.layouts), users_(find_users(lowered.graph)), memory_(memory) {}

  /// See jit/prologues.h. It may be null.
  BuiltKernel build(const Group& group, const Group* prologue);
  /// Computes every element of `x`. For a Scatter, these are the elements that it starts from.
  BuiltKernel build_map(Value x);
  /// Puts one input in its place in a Concat that is assembled.
  BuiltKernel build_part(Value x, size_t input);
  /// Writes the updates of a Scatter that is in no group.
  BuiltKernel build_scatter(Value x);
  static BuiltKernel build_custom(Value x);

 private:
  /// Those that put a member into the Concats that are assembled from it.
  codegen::Stores stores_into_concats(const Member& member, const codegen::Exprs& values,
                                      Evaluator& evaluator) const;

  const Layouts& layouts_;
  NodeMap<Values> users_;
  Memory& memory_;
};

}  // namespace ingot::jit
