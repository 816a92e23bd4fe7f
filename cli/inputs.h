// Finding a tensor for each of an engine's inputs.
#pragma once

#include "cli/arguments.h"

namespace ingot::cli {

using NamedArrays = std::vector<std::pair<std::string, Array>>;

/// Such as 1x3x224x224.
Shape parse_shape(const std::string& given);
/// Seeded values that any model can take. Integers are 1, which is a token, a position and a mask.
Array invent_input(const Port& port);

/// With `may_invent`, an input needs no file.
NamedArrays gather_inputs(const Engine& engine, const Arguments& arguments, bool may_invent);

}  // namespace ingot::cli
