// New values for an engine's weights, by the names that the model gave them.
#pragma once

#include "ir/engine.h"

namespace ingot::aot {

using NamedTensors = std::map<std::string, ir::Tensor>;

struct RefitOptions {
  bool ignore_unknown = false;
  bool partial = true;  ///< Weights that are not given keep their values.
};

/// Floating-point values are rounded to the weight's type. It fails, listing all that is wrong,
/// unless every tensor can be used.
ir::Engine refit(const ir::Engine& engine, const NamedTensors& given, const RefitOptions& options);

}  // namespace ingot::aot
