// What the programs must know of a model or an engine before they open it.
#pragma once

#include "cli/outputs.h"
#include "ingot/core.hpp"

namespace ingot::cli {

struct Outline {
  Paths files;  ///< Itself, and its external data.
  std::vector<std::string> inputs{};
  /// Of a model: the inputs that have an initializer, with that one's type and shape.
  std::vector<Port> defaults{};
  /// Of an engine: what it holds and uses. Those inputs have become some of these.
  std::vector<std::string> constants{};
  std::vector<std::string> operators{};  ///< Of a model.
};

/// It never fails: what is wrong with a file is said, and traced, when that is opened.
Outline outline_of(const std::string& path);

}  // namespace ingot::cli
