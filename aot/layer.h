// One builder call: an ONNX operator, with ONNX's meaning.
#pragma once

#include "ir/graph.h"
#include "ir/tensor.h"

namespace ingot::aot {

constexpr int64_t kOldestOpset = 7;
constexpr int64_t kNewestOpset = 29;

using Reals = std::vector<double>;
using Attribute = std::variant<int64_t, double, std::string, Ints, Reals, ir::Tensor>;
using Attributes = std::map<std::string, Attribute>;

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
