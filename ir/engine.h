// An engine: the generic graph and its weights, with nothing tuned. docs/formats.md has the file.
#pragma once

#include "ir/graph.h"
#include "ir/tensor.h"

namespace ingot::ir {

constexpr uint32_t kEngineFormatVersion = 1;

/// For each output that shares an input's memory, the name of that input.
using Aliases = std::map<std::string, std::string>;

/// Fails unless each alias joins an output with an input of its own, of its type and shape.
void verify(const Graph& graph, const Aliases& aliases);

struct Engine {
  Graph graph;
  std::vector<Tensor> weights;  ///< Stripped ones have no data.
  Names weight_names;
  std::map<std::string, std::string> metadata;
  Aliases aliases;

  [[nodiscard]] bool is_stripped() const {
    return !std::ranges::all_of(weights, &Tensor::has_data);
  }
};

/// Passes the file's bytes to `write`, piece by piece. Weights are not copied.
void write_engine(const Engine& engine, const std::function<void(Bytes)>& write);

bool looks_like_engine(Bytes file);

/// Checks every byte. The weights stay in `file`. Errors speak of the file as `name`.
Engine read_engine(const SharedBytes& file, const std::string& name);

}  // namespace ingot::ir
