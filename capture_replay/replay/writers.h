// A build in other forms. Each gives the paths of the files that it wrote.
#pragma once

#include "capture_replay/replay/recipe.h"

namespace ingot::replay {

/// A program that needs only Ingot's headers and library, and the file of weights beside it.
std::vector<std::string> write_program(const Recipe& recipe, const std::string& path);

/// A model without the build's options and plugins. Its placeholders become inputs.
std::vector<std::string> write_onnx(const Recipe& recipe, const std::string& path);

}  // namespace ingot::replay
