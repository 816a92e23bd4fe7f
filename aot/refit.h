// New values for an engine's weights, by the names that the model gave them.
#pragma once

#include "ir/engine.h"
#include "ir/rewrite.h"

namespace ingot::aot {

using NamedTensors = std::map<std::string, ir::Tensor>;

struct RefitOptions {
  bool ignore_unknown = false;
  bool partial = true;  ///< Weights that are not given keep their values.
};

/// A copy that shares the weights, with its graph rewritten.
ir::Engine rewritten(const ir::Engine& engine, const ir::Rewriter::Rule& rule);

/// Floating-point values are rounded to the weight's type. It fails, listing all that is wrong,
/// unless every tensor can be used and one is. Those of a lazy file need not have been fetched.
ir::Engine refit(const ir::Engine& engine, const NamedTensors& given, const RefitOptions& options);

}  // namespace ingot::aot
