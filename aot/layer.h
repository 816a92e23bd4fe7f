// One builder call: an ONNX operator, with ONNX's meaning.
#pragma once

#include "ir/graph.h"
#include "ir/tensor.h"

namespace ingot::aot {

constexpr int64_t kOldestOpset = 7;
constexpr int64_t kNewestOpset = 29;

constexpr int64_t kDynamic = -1;

struct Dimension {
  int64_t size = kDynamic;
  std::string label{};  ///< For people. Dimensions with one label need not be equal.
};

struct ValueType {
  int64_t element = 0;  ///< As ONNX numbers them. Zero if it is not made of tensors.
  std::optional<std::vector<Dimension>> shape{};
  bool is_sequence = false;
  bool is_optional = false;
};

struct Subgraph {
  int64_t input_count = 0;
  int64_t output_count = 0;
  /// Adds its layers to the builder, given its inputs, and gives its outputs.
  std::function<ir::Values(const ir::Values&)> add;
  bool is_innermost = false;  ///< None of its layers has a graph.
};

using Reals = std::vector<double>;
/// A list of strings is one string, with commas between them.
using Attribute =
    std::variant<int64_t, double, std::string, Ints, Reals, ir::Tensor, ValueType, Subgraph>;
using Attributes = std::map<std::string, Attribute>;

/// Gives the values of the weight with this index, which then decide the graph.
using WeightReader = std::function<const ir::Tensor&(int64_t index)>;

struct Layer {
  std::string op;
  ir::Values inputs;  ///< A null one is an optional input left out.
  Attributes attributes{};
  std::string name{};
  std::string domain{};
  int64_t opset = kNewestOpset;
  int64_t output_count = 1;
};

}  // namespace ingot::aot
