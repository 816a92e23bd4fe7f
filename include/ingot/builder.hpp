// Making engines: from ONNX, or layer by layer.
#pragma once

#include <optional>
#include <variant>

#include "ingot/core.hpp"

namespace ingot::inline v1 {

/// Something that a builder computes. An empty one is an optional input left out.
struct Value {
  ingot_value id = 0;
};

/// A branch of an If, or the body of a loop.
struct Subgraph {
  ingot_graph id = 0;
};

/// Of a tensor, a sequence of tensors, or an optional of either.
struct ValueType {
  ingot_type element;
  std::optional<Shape> shape{};
  std::vector<std::string> labels{};  ///< They name dimensions for people.
  bool is_sequence = false;
  bool is_optional = false;
};

struct Attribute {
  std::string name;
  std::variant<int64_t, double, std::string, std::vector<int64_t>, std::vector<double>, TensorView,
               Subgraph, ValueType>
      value;
};

/// An ONNX operator, with ONNX's meaning.
struct Layer {
  std::string op;
  std::vector<Value> inputs;
  std::vector<Attribute> attributes{};
  std::string name{};
  std::string domain{};
  int64_t opset = 0;
};

struct ConvOptions {
  Shape strides{};
  Shape pads{};  ///< Before each dimension, and then after each.
  Shape dilations{};
  int64_t groups = 1;
};

class Builder {
 public:
  Builder() : handle_(abi::make(ingot_builder_destroy, ingot_builder_create)) {}

  static Builder from_onnx(const std::string& path, const Options& options = {}) {
    return Builder(abi::make(ingot_builder_destroy, ingot_builder_from_onnx, path.c_str(),
                             abi::list(options).data()));
  }

  static Builder from_onnx_memory(std::span<const std::byte> bytes, const Options& options = {}) {
    return Builder(abi::make(ingot_builder_destroy, ingot_builder_from_onnx_memory, bytes.data(),
                             bytes.size(), abi::list(options).data()));
  }

  /// `labels` name dimensions for people.
  Value input(const std::string& name, ingot_type type, const Shape& shape,
              const std::vector<std::string>& labels = {}) {
    return input(name, ValueType{type, shape, labels});
  }
  Value input(const std::string& name, const ValueType& type) {
    Room room;
    Value value;
    abi::check(ingot_builder_add_input_of_type(get(), name.c_str(), to_c(type, room), &value.id));
    return value;
  }

  Value constant(const std::string& name, const TensorView& view) {
    const ingot_tensor tensor = view.to_c();
    Value value;
    abi::check(ingot_builder_add_constant(get(), name.c_str(), &tensor, &value.id));
    return value;
  }

  /// A weight whose values come with a refit.
  Value placeholder(const std::string& name, ingot_type type, const Shape& shape) {
    const ingot_port port{name.c_str(), type, shape.size(), shape.data()};
    Value value;
    abi::check(ingot_builder_add_placeholder(get(), &port, &value.id));
    return value;
  }

  void add_plugin(const std::string& source) {
    abi::check(ingot_builder_add_plugin(get(), source.c_str()));
  }

  std::vector<Value> add(const Layer& layer, size_t output_count) {
    const std::vector<ingot_value> inputs = ids_of(layer.inputs);
    std::vector<Room> rooms(layer.attributes.size());
    std::vector<ingot_attribute> attributes(rooms.size());
    for (size_t i = 0; i < rooms.size(); ++i) attributes[i] = to_c(layer.attributes[i], rooms[i]);
    const ingot_layer call{layer.op.c_str(),  layer.domain.c_str(), layer.name.c_str(),
                           layer.opset,       inputs.data(),        inputs.size(),
                           attributes.data(), attributes.size()};
    std::vector<ingot_value> ids(output_count);
    abi::check(ingot_builder_add_layer(get(), &call, ids.data(), ids.size()));
    return values_of(ids);
  }
  Value add(const Layer& layer) { return add(layer, 1).front(); }

  /// Gives the graph's inputs. What is added until its end is the graph's.
  std::vector<Value> begin_graph(size_t input_count = 0) {
    std::vector<ingot_value> ids(input_count);
    abi::check(ingot_builder_begin_graph(get(), ids.data(), ids.size()));
    return values_of(ids);
  }
  Subgraph end_graph(const std::vector<Value>& outputs) {
    Subgraph graph;
    abi::check(ingot_builder_end_graph(get(), ids_of(outputs).data(), outputs.size(), &graph.id));
    return graph;
  }

  Value matmul(Value a, Value b) { return add({"MatMul", {a, b}}); }

  Value conv(Value x, Value weights, Value bias = {}, const ConvOptions& options = {}) {
    Layer layer{"Conv", {x, weights, bias}, {{"group", options.groups}}};
    if (!options.strides.empty()) layer.attributes.push_back({"strides", options.strides});
    if (!options.pads.empty()) layer.attributes.push_back({"pads", options.pads});
    if (!options.dilations.empty()) layer.attributes.push_back({"dilations", options.dilations});
    return add(layer);
  }

  /// Takes [batch, heads, length, features]. A mask is added to the scores, or if bool, picks them.
  Value attention(Value q, Value k, Value v, Value mask = {}, bool is_causal = false) {
    return add({"Attention", {q, k, v, mask}, {{"is_causal", int64_t{is_causal ? 1 : 0}}}});
  }

  void output(const std::string& name, Value value) {
    abi::check(ingot_builder_mark_output(get(), name.c_str(), value.id));
  }
  void set_metadata(const std::string& key, const std::string& value) {
    abi::check(ingot_builder_set_metadata(get(), key.c_str(), value.c_str()));
  }

  [[nodiscard]] Engine build(const Options& options = {}) const {
    return Engine(
        abi::make(ingot_engine_destroy, ingot_builder_build, get(), abi::list(options).data()));
  }

  [[nodiscard]] ingot_builder* get() const { return handle_.get(); }

 private:
  using Handle = std::unique_ptr<ingot_builder, void (*)(ingot_builder*)>;

  explicit Builder(Handle handle) : handle_(std::move(handle)) {}

  /// What the C form of an attribute points to.
  struct Room {
    ingot_tensor tensor;
    ingot_value_type type;
    std::vector<const char*> labels;
  };

  static std::vector<ingot_value> ids_of(const std::vector<Value>& values) {
    std::vector<ingot_value> ids(values.size());
    for (size_t i = 0; i < ids.size(); ++i) ids[i] = values[i].id;
    return ids;
  }

  static std::vector<Value> values_of(const std::vector<ingot_value>& ids) {
    std::vector<Value> values(ids.size());
    for (size_t i = 0; i < ids.size(); ++i) values[i].id = ids[i];
    return values;
  }

  static const ingot_value_type* to_c(const ValueType& type, Room& room) {
    const size_t rank = type.shape ? type.shape->size() : 0;
    for (size_t i = 0; i < rank; ++i)
      room.labels.push_back(i < type.labels.size() ? type.labels[i].c_str() : nullptr);
    room.type = {type.element,
                 type.is_sequence,
                 type.is_optional,
                 type.shape.has_value(),
                 rank,
                 type.shape ? type.shape->data() : nullptr,
                 room.labels.data()};
    return &room.type;
  }

  static ingot_attribute to_c(const Attribute& attribute, Room& room) {
    const char* name = attribute.name.c_str();
    const auto* value = &attribute.value;
    if (const auto* x = std::get_if<int64_t>(value)) return {name, INGOT_ATTRIBUTE_INTEGER, 1, x};
    if (const auto* x = std::get_if<double>(value)) return {name, INGOT_ATTRIBUTE_REAL, 1, x};
    if (const auto* x = std::get_if<std::string>(value))
      return {name, INGOT_ATTRIBUTE_STRING, x->size(), x->data()};
    if (const auto* x = std::get_if<Shape>(value))
      return {name, INGOT_ATTRIBUTE_INTEGERS, x->size(), x->data()};
    if (const auto* x = std::get_if<std::vector<double>>(value))
      return {name, INGOT_ATTRIBUTE_REALS, x->size(), x->data()};
    if (const auto* x = std::get_if<Subgraph>(value))
      return {name, INGOT_ATTRIBUTE_GRAPH, 1, &x->id};
    if (const auto* x = std::get_if<ValueType>(value))
      return {name, INGOT_ATTRIBUTE_TYPE, 1, to_c(*x, room)};
    room.tensor = std::get<TensorView>(*value).to_c();
    return {name, INGOT_ATTRIBUTE_TENSOR, 1, &room.tensor};
  }

  Handle handle_;
};

/// The ONNX operators that a builder takes.
inline std::string operators() { return abi::report(ingot_operators); }

/// Reports all that keeps a model from building, or an engine from running.
inline std::string check_file(const std::string& path, const Options& options = {}) {
  return abi::report(ingot_check, path.c_str(), abi::list(options).data());
}

}  // namespace ingot::inline v1
