// The ONNX reader: a client of the builder, like any other.
#pragma once

#include "aot/builder.h"

namespace ingot::aot::onnx {

struct ReadOptions {
  /// Fixes the shapes of inputs, by name.
  std::map<std::string, Ints> shapes{};
};

/// Adds the inputs, layers and outputs of the model in this file.
void read(const std::string& path, const ReadOptions& options, Builder& builder);

}  // namespace ingot::aot::onnx
