// The ONNX reader: a client of the builder, like any other.
#pragma once

#include "aot/network.h"

namespace ingot::aot::onnx {

struct ReadOptions {
  /// Fixes the shapes of inputs, by name.
  std::map<std::string, Ints> shapes{};
  std::vector<std::string> plugins{};  ///< Their sources.
  /// If not, an initializer stays in its file until the builder reads its values.
  bool loads_weights = true;
  /// An input that has an initializer becomes a constant, unless it is one of these.
  ir::Names kept_inputs{};
  /// Each NAME=1,2,3 gives such a constant other values.
  std::vector<std::string> initializers{};
};

/// Adds the inputs, layers and outputs of the model in this file. If the network keeps findings, it
/// goes on past the inputs and nodes that it cannot add.
void read(const std::string& path, const ReadOptions& options, Network& network);

/// The same from memory. Errors speak of it as `name`, and its external data lies in `folder`.
void read(const SharedBytes& file, const std::string& name, const std::string& folder,
          const ReadOptions& options, Network& network);

}  // namespace ingot::aot::onnx
