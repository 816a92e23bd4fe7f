// From a group, or from a lone stored value, to a kernel spec. Values that no consumer has a
// demand for get the layout in which the kernel writes them best.
#pragma once

#include "jit/fuse/evaluator.h"
#include "jit/fuse/fusion.h"

namespace ingot::jit {

struct BuiltKernel {
  codegen::Kernel kernel;  ///< Its buffers are not described yet.
  Values buffers;
  Values credited;
  std::vector<Check> checks{};
  /// What it stores the way that it makes it, against a demand. See `build_transposition`.
  Values misplaced{};
};

class KernelBuilder {
 public:
  KernelBuilder(const Lowered& lowered, Memory& memory, const codegen::Target& target)
      : layouts_(lowered.layouts),
        users_(find_users(lowered.graph)),
        memory_(memory),
        is_for_gpu_(target.is_gpu()) {}

  /// See `find_prologues`. It may be null.
  BuiltKernel build(const Group& group, const Group* prologue);
  /// Copies a misplaced value from its first buffer into the layout that is demanded, its second.
  BuiltKernel build_transposition(Value x);
  /// Computes every element of `x`. For a Scatter, these are the elements that it starts from.
  BuiltKernel build_map(Value x);
  /// Puts one input in its place in a Concat that is assembled.
  BuiltKernel build_part(Value x, size_t input);
  /// Writes the updates of a Scatter that is in no group.
  BuiltKernel build_scatter(Value x);
  static BuiltKernel build_plugin(Value x);

 private:
  /// Those that put a member into the Concats that are assembled from it.
  codegen::Stores stores_into_concats(const Member& member, const codegen::Exprs& values,
                                      Evaluator& evaluator) const;

  const Layouts& layouts_;
  NodeMap<Values> users_;
  Memory& memory_;
  bool is_for_gpu_;
};

// Which values get a buffer. The rest are computed again by each kernel that reads them.

Memory choose_stored(const Lowered& lowered, const std::vector<Group>& groups,
                     const NodeMap<Variance>& variance, const codegen::Target& target);

// Tells a back end which products are convolutions, so that it can fetch their windows as such.

/// Whether the rows of `a` are the windows of [N, groups, C, ...], as convolutions are lowered.
std::optional<codegen::SlidingWindow> find_sliding_window(Value a, const codegen::Loop& group,
                                                          Evaluator& evaluator);

}  // namespace ingot::jit
