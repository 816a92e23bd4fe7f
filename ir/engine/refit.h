// New values for an engine's weights, by the names that the model gave them.
#pragma once

#include "ir/engine/engine.h"
#include "ir/passes/rewrite.h"

namespace ingot::ir {

using NamedTensors = std::map<std::string, Tensor>;

struct RefitOptions {
  bool ignore_unknown = false;
  bool partial = true;  ///< Weights that are not given keep their values.
};

/// A copy that shares the weights, with its graph rewritten.
Engine rewritten(const Engine& engine, const Rewriter::Rule& rule);

/// Floating-point values are rounded to the weight's type. It fails, listing all that is wrong,
/// unless every tensor can be used and one is. Those of a lazy file need not have been fetched.
Engine refit(const Engine& engine, const NamedTensors& given, const RefitOptions& options);

}  // namespace ingot::ir
