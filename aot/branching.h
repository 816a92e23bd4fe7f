// Branches, for the lowerings that need them.
#pragma once

#include "aot/compounds.h"

namespace ingot::aot {

/// Adds nodes, and gives their results.
using Arm = std::function<Values()>;

/// The results of `then` where the condition holds, and else those of `otherwise`. Where two
/// differ in rank, the result is one_of them.
Values branch(Graph& graph, const Sym& condition, const Arm& then, const Arm& otherwise);

/// Has `use` add its nodes once for each choice among the inputs that are one_of two values. A
/// choice that `use` cannot take fails the runs that make it, rather than the build.
Values for_each_alternative(Graph& graph, const Values& inputs,
                            const std::function<Values(const Values&)>& use);

/// Likewise, `use(i)` for the `i` in [0, count) that `index` turns out to be.
Value for_each_index(Graph& graph, const Sym& index, int64_t count,
                     const std::function<Value(int64_t)>& use);

/// One tensor for all the alternatives of `x`, and how many dimensions of 1 were put in front of
/// the one that is chosen.
std::pair<Value, Sym> in_one_rank(Value x);

}  // namespace ingot::aot
