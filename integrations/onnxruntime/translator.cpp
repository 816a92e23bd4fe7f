#include "integrations/onnxruntime/translator.h"

#include <list>

namespace ingot::ort {
namespace {

/// Nothing unless it is a tensor whose rank is known.
std::optional<Shape> declared_shape(Ort::ConstValueInfo value) {
  if (!is_tensor(value)) return std::nullopt;
  const Ort::ConstTensorTypeAndShapeInfo info = value.TypeInfo().GetTensorTypeAndShapeInfo();
  return info.HasShape() ? std::optional(info.GetShape()) : std::nullopt;
}

template <class T>
T value_of(Ort::ConstOpAttr attribute) {
  T value{};
  verify(attribute.GetValue(value));
  return value;
}

template <class T>
std::vector<T> values_of(Ort::ConstOpAttr attribute) {
  std::vector<T> values;
  verify(attribute.GetValueArray(values));
  return values;
}

/// `tensors` keeps what the attribute points to.
Attribute translated(Ort::ConstOpAttr attribute, std::list<Array>& tensors) {
  const std::string name = attribute.GetName();
  switch (attribute.GetType()) {
    case ORT_OP_ATTR_INT: return {name, value_of<int64_t>(attribute)};
    case ORT_OP_ATTR_INTS: return {name, values_of<int64_t>(attribute)};
    case ORT_OP_ATTR_FLOAT: return {name, double{value_of<float>(attribute)}};
    case ORT_OP_ATTR_FLOATS:
      return {name, transformed(values_of<float>(attribute), [](float x) { return double{x}; })};
    case ORT_OP_ATTR_STRING: return {name, value_of<std::string>(attribute)};
    case ORT_OP_ATTR_STRINGS: return {name, join(values_of<std::string>(attribute), ",")};
    case ORT_OP_ATTR_TENSOR: {
      Ort::Value tensor;
      verify(attribute.GetTensorAttributeAsOrtValue(tensor));
      const TensorView view = view_of(tensor.GetConst());
      return {name, TensorView(tensors.emplace_back(
                        is_packed(view.type) ? unpacked(view) : Array::convert(view, view.type)))};
    }
    default: fail(Fault::Unsupported, "ONNX Runtime does not show the attribute '{}'", name);
  }
}

}  // namespace

std::vector<Ort::ConstValueInfo> values_read_by(Ort::ConstNode node) {
  std::vector<Ort::ConstValueInfo> values =
      concatenated(node.GetInputs(), node.GetImplicitInputs());
  std::erase_if(values, [](const OrtValueInfo* left_out) { return left_out == nullptr; });
  return values;
}

bool is_tensor(Ort::ConstValueInfo value) {
  const Ort::ConstTypeInfo type = value.TypeInfo();
  return type != nullptr && type.GetONNXType() == ONNX_TYPE_TENSOR;
}

Translator::Translator(Ort::ConstGraph graph) {
  for (const auto& [domain, version] : graph.GetOperatorSets()) {
    if (domain.empty() || domain == "ai.onnx") opset_ = version;
  }
  // A model whose inputs were made dynamic after its export often keeps the old sizes within.
  for (const Ort::ConstValueInfo& input : graph.GetInputs()) {
    const std::optional<Shape> shape = declared_shape(input);
    if (!shape || contains(*shape, INGOT_DYNAMIC)) trusts_inner_sizes_ = false;
  }
}

void Translator::add(Ort::ConstNode node) {
  Layer layer{node.GetOperatorType(), {}, {}, node.GetName(), node.GetDomain(), opset_};
  for (const Ort::ConstValueInfo& input : node.GetInputs())
    layer.inputs.push_back(input != nullptr ? find(input) : Value());
  // An input cannot be added once a graph has begun.
  for (const Ort::ConstValueInfo& captured : node.GetImplicitInputs()) find(captured);
  std::list<Array> tensors;
  for (const Ort::ConstOpAttr& attribute : node.GetAttributes()) {
    if (attribute.GetType() != ORT_OP_ATTR_GRAPH)
      layer.attributes.push_back(translated(attribute, tensors));
  }
  for (const auto& [name, graph] : node.GetSubgraphs())
    layer.attributes.push_back({name, add_graph(graph, layer)});

  std::vector<Ort::ConstValueInfo> outputs = node.GetOutputs();
  while (!outputs.empty() && outputs.back() == nullptr && layer.op != "Split") outputs.pop_back();
  const std::vector<Value> results = builder_.add(layer, outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i] != nullptr) scopes_.back()[outputs[i].GetName()] = results[i];
  }
}

void Translator::mark_output(const std::string& name) {
  builder_.output(name, scopes_.front().at(name));
}

Engine Translator::build(const Settings& settings) const {
  return builder_.build(settings.building_for(inputs_));
}

Value Translator::find(Ort::ConstValueInfo value) {
  const std::string name = value.GetName();
  for (size_t depth = scopes_.size(); depth-- > 0;) {
    if (scopes_[depth].contains(name)) return scopes_[depth].at(name);
  }
  const Value made = value.IsConstantInitializer() ? add_constant(value) : add_input(value);
  return scopes_.back()[name] = made;
}

Value Translator::add_input(Ort::ConstValueInfo value) {
  const std::string name = value.GetName();
  std::optional<Shape> shape = declared_shape(value);
  if (!shape)
    fail(Fault::Unsupported, "it reads '{}', which is not known to be a tensor of some rank", name);
  const Ort::ConstTensorTypeAndShapeInfo info = value.TypeInfo().GetTensorTypeAndShapeInfo();
  const auto type = ingot_type_of(info.GetElementType());
  const bool is_checked = value.IsRequiredGraphInput() || value.IsOptionalGraphInput();
  // The length of a list of sizes is another tensor's rank.
  const bool may_be_sizes = type == INGOT_INT64 && shape->size() == 1 && shape->front() <= 8;
  if (!is_checked && !trusts_inner_sizes_ && !may_be_sizes)
    std::ranges::fill(*shape, INGOT_DYNAMIC);
  const auto labels =
      transformed(info.GetSymbolicDimensions(), [](const char* x) { return std::string(x); });
  const Value input = builder_.input(name, type, *shape, labels);
  inputs_.push_back({name, type, *shape});
  return input;
}

Value Translator::add_constant(Ort::ConstValueInfo value) {
  Ort::ConstValue tensor;
  verify(value.GetInitializer(tensor));
  const TensorView view = view_of(tensor);
  if (is_packed(view.type)) return builder_.constant(value.GetName(), unpacked(view));
  return builder_.constant(value.GetName(), view);
}

Subgraph Translator::add_graph(Ort::ConstGraph graph, const Layer& owner) {
  const std::vector<Ort::ConstValueInfo> declared = graph.GetInputs();
  const std::vector<Value> inputs = builder_.begin_graph(declared.size());
  scopes_.emplace_back();
  const auto end = [&](const std::vector<Value>& outputs) {
    scopes_.pop_back();
    return builder_.end_graph(outputs);
  };
  std::vector<Value> outputs;
  try {
    for (const Ort::ConstValueInfo& initializer : graph.GetInitializers())
      scopes_.back()[initializer.GetName()] = add_constant(initializer);
    for (size_t i = 0; i < inputs.size(); ++i) {
      const bool is_loops_own = owner.op == "Loop" && i < 2;
      scopes_.back()[declared[i].GetName()] =
          is_loops_own ? in_declared_rank(inputs[i], declared[i]) : inputs[i];
    }
    for (const Ort::ConstNode& node : graph.GetNodes()) add(node);
    for (const Ort::ConstValueInfo& output : graph.GetOutputs()) outputs.push_back(find(output));
  } catch (...) {
    end({});
    throw;
  }
  return end(outputs);
}

/// A Loop makes its counter and its condition itself, so only its body says what rank they have.
Value Translator::in_declared_rank(Value element, Ort::ConstValueInfo input) {
  const Shape ones(declared_shape(input).value_or(Shape()).size(), 1);
  if (ones.empty()) return element;
  return builder_.add(
      {"Reshape",
       {element, builder_.constant(input.GetName() + ".shape", {ones, {std::ssize(ones)}})}});
}

}  // namespace ingot::ort
