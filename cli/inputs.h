// Finding a tensor for each of an engine's inputs.
#pragma once

#include "cli/arguments.h"

namespace ingot::cli {

using NamedArrays = std::vector<std::pair<std::string, Array>>;

/// With `may_invent`, an input that has no file gets seeded values that any model can take.
NamedArrays gather_inputs(const Engine& engine, const Arguments& arguments, bool may_invent);

}  // namespace ingot::cli
