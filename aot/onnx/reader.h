// The ONNX reader: a client of the builder, like any other.
#pragma once

#include "aot/builder.h"
#include "aot/onnx/findings.h"

namespace ingot::aot::onnx {

struct ReadOptions {
  /// Fixes the shapes of inputs, by name.
  std::map<std::string, Ints> shapes{};
  std::vector<std::string> plugins{};  ///< Their sources.
};

/// Adds the inputs, layers and outputs of the model in this file. Given `findings`, it goes on past
/// the inputs and nodes that it cannot add, and lists them there.
void read(const std::string& path, const ReadOptions& options, Builder& builder,
          Findings* findings = nullptr);

/// The same from memory. Errors speak of it as `name`, and its external data lies in `folder`.
void read(const SharedBytes& file, const std::string& name, const std::string& folder,
          const ReadOptions& options, Builder& builder, Findings* findings = nullptr);

}  // namespace ingot::aot::onnx
