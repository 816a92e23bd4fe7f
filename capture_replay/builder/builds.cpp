#include "capture_replay/builder/builds.h"

namespace ingot::capture {
namespace {

namespace request = aot::request;

Json name_of_type(int64_t code) {
  try {
    return to_string(ir::dtype_from_code(code));
  } catch (const Error&) {
    return code;
  }
}

Json describe_type(const aot::ValueType& type) {
  Json json{{"type", name_of_type(type.element)}};
  if (type.shape) {
    json["shape"] = transformed(*type.shape, [](const aot::Dimension& x) { return x.size; });
    const auto labels = transformed(*type.shape, [](const aot::Dimension& x) { return x.label; });
    if (std::ranges::count(labels, "") < std::ssize(labels)) json["labels"] = labels;
  }
  if (type.is_sequence) json["sequence"] = true;
  if (type.is_optional) json["optional"] = true;
  return json;
}

/// An attribute's numbers, or else their outline.
Json numbers(const Json& values, ir::DType type, const Ints& shape, const Call& call) {
  return is_secret(call.secrecy(), type, shape) ? outline(type, shape) : values;
}

Json describe_attribute(const std::string& name, const aot::Attribute& attribute, Call& call) {
  using enum ir::DType;
  Json json{{"name", name}};
  std::visit(
      Match{
          [&](int64_t x) { json["integer"] = x; },
          [&](double x) {
            // Others are settings of an operator, such as an epsilon.
            const bool is_constant = name == "value_float";
            json["real"] = is_constant ? numbers(x, Float32, {}, call) : Json(x);
          },
          [&](const std::string& x) { json["string"] = x; },
          [&](const Ints& x) { json["integers"] = numbers(x, Int64, {std::ssize(x)}, call); },
          [&](const aot::Reals& x) { json["reals"] = numbers(x, Float32, {std::ssize(x)}, call); },
          [&](const ir::Tensor& x) { json["tensor"] = call.weight(x); },
          [&](const aot::ValueType& x) { json["value_type"] = describe_type(x); },
          [](const aot::Subgraph&) { bug("a request holds a graph, not its number"); }},
      attribute);
  return json;
}

void describe_layer(const request::Layer& request, DeferredWeights& deferred, Call& call) {
  const aot::Layer& layer = request.layer;
  call.add("op", layer.op).add("name", layer.name);
  if (!layer.domain.empty()) call.add("domain", layer.domain);
  call.add("opset", layer.opset).add("inputs", request.inputs);
  std::vector<Json> attributes;
  for (const auto& [name, attribute] : layer.attributes) {
    const auto* tensor = std::get_if<ir::Tensor>(&attribute);
    const bool is_constant = tensor != nullptr && layer.op == "Constant" && name == "value";
    attributes.push_back(is_constant ? named(name, call.weight(*tensor, deferred))
                                     : describe_attribute(name, attribute, call));
  }
  for (const auto& [name, id] : request.graphs)
    attributes.push_back({{"name", name}, {"graph", id}});
  if (!attributes.empty()) call.add("attributes", attributes);
}

}  // namespace

std::string_view function_for(const aot::Request& request) {
  return std::visit(
      Match{[](const request::Input& x) {
              const bool is_plain = x.type.shape && !x.type.is_sequence && !x.type.is_optional;
              return is_plain ? "ingot_builder_add_input" : "ingot_builder_add_input_of_type";
            },
            [](const request::Constant&) { return "ingot_builder_add_constant"; },
            [](const request::Placeholder&) { return "ingot_builder_add_placeholder"; },
            [](const request::Plugin&) { return "ingot_builder_add_plugin"; },
            [](const request::Layer&) { return "ingot_builder_add_layer"; },
            [](const request::BeginGraph&) { return "ingot_builder_begin_graph"; },
            [](const request::EndGraph&) { return "ingot_builder_end_graph"; },
            [](const request::Output&) { return "ingot_builder_mark_output"; },
            [](const request::Metadata&) { return "ingot_builder_set_metadata"; }},
      request);
}

void describe(const aot::Request& request, const Ints& ids, DeferredWeights& deferred, Call& call) {
  std::visit(
      Match{
          [&](const request::Input& x) {
            call.add("name", x.name).add("value_type", describe_type(x.type));
          },
          [&](const request::Constant& x) {
            call.add("name", x.name).add("tensor", call.weight(x.tensor, deferred));
          },
          [&](const request::Placeholder& x) {
            call.add("name", x.name).add("tensor", outline(x.type, x.shape));
          },
          [&](const request::Plugin& x) { call.add("source", x.source); },
          [&](const request::Layer& x) { describe_layer(x, deferred, call); },
          [](const request::BeginGraph&) {},
          [&](const request::EndGraph& x) { call.add("inputs", x.outputs); },
          [&](const request::Output& x) { call.add("name", x.name).add("inputs", Ints{x.value}); },
          [&](const request::Metadata& x) { call.add("key", x.key).add("value", x.value); }},
      request);
  if (!ids.empty()) call.add("outputs", ids);
}

}  // namespace ingot::capture
