// What a client asks of a builder, as plain data, so that it can be kept for later or recorded.
#pragma once

#include "aot/layer.h"

namespace ingot::aot {

/// A value or a graph. They are numbered from 1 as they are asked for, and zero is an optional
/// input left out.
using Id = int64_t;

/// Of calls, branches and loops together.
constexpr int64_t kDeepestNesting = 100;

namespace request {

struct Input {
  std::string name;
  ValueType type;
};

struct Constant {
  std::string name;
  ir::Tensor tensor;
};

struct Placeholder {
  std::string name;
  ir::DType type;
  Ints shape;
};

struct Plugin {
  std::string source;
};

struct Layer {
  aot::Layer layer;  ///< Without these two.
  Ints inputs;
  std::map<std::string, Id> graphs{};  ///< By the attribute's name.
};

/// The constants, layers and graphs up to its end are a graph's. It gives that graph's inputs.
struct BeginGraph {
  int64_t input_count;
};

struct EndGraph {
  Ints outputs;
};

struct Output {
  std::string name;
  Id value;
};

struct Metadata {
  std::string key;
  std::string value;
};

}  // namespace request

using Request = std::variant<request::Input, request::Constant, request::Placeholder,
                             request::Plugin, request::Layer, request::BeginGraph,
                             request::EndGraph, request::Output, request::Metadata>;

}  // namespace ingot::aot
