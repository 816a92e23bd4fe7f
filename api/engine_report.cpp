#include "api/json.h"
#include "api/reports.h"

namespace ingot::api {
namespace {

/// A dimension is a number, or a formula.
Json shape_of(ir::Value value) {
  Json shape = Json::array();
  for (const ir::Sym& size : value->shape)
    shape.push_back(size.is_constant() ? Json(size.constant()) : Json(to_string(size)));
  return shape;
}

Json port(const std::string& name, ir::Value value) {
  return {{"name", name},
          {"type", to_string(value->type)},
          {"shape", shape_of(value)},
          {"node", value->id}};
}

Json node(ir::Value value) {
  Json facts{{"id", value->id},
             {"op", name_of(value->op)},
             {"text", describe(value->op)},
             {"type", to_string(value->type)},
             {"shape", shape_of(value)},
             {"inputs", transformed(value->inputs, [](ir::Value input) { return input->id; })},
             {"origins", value->origins}};
  if (value->scope) facts["scope"] = value->scope->id;
  if (value->is_flow()) facts["flow"] = true;
  if (const auto* weight = value->as<ir::Weight>()) facts["weight"] = weight->index;
  return facts;
}

Json describe_profile(const ir::Profile& profile) {
  Json ranges = Json::object();
  for (const auto& [name, range] : profile)
    ranges[name] = {{"least", range.least}, {"usual", range.usual}, {"most", range.most}};
  return ranges;
}

}  // namespace

std::string describe_engine(const ir::Engine& engine) {
  const ir::Graph& graph = engine.graph;
  Json weights = Json::array();
  for (const ir::Tensor& weight : engine.weights) {
    weights.push_back({{"name", engine.weight_names[weights.size()]},
                       {"type", to_string(weight.type)},
                       {"shape", weight.shape},
                       {"bytes", weight.byte_size()}});
  }
  Json quantized = Json::array();
  for (const auto& [name, format] : engine.quantized) {
    quantized.push_back({{"name", name},
                         {"bits", format.bits},
                         {"shape", format.shape},
                         {"error", format.error ? Json(*format.error) : Json()}});
  }
  return to_report(
      {{"inputs",
        transformed(graph.inputs(), [](ir::Value x) { return port(x->as<ir::Input>()->name, x); })},
       {"outputs",
        transformed(graph.outputs(), [](const ir::Output& x) { return port(x.name, x.value); })},
       {"aliases", engine.aliases},
       {"frames",
        transformed(engine.frames,
                    [](const ir::Frame& x) -> Json {
                      return {{"name", x.port}, {"output", x.is_output}, {"planar", x.is_planar}};
                    })},
       {"metadata", engine.metadata},
       {"profiles", transformed(engine.profiles, describe_profile)},
       {"plugins", engine.plugins()},
       {"stripped", engine.is_stripped()},
       {"structure", to_string(engine.structure())},
       {"weights", weights},
       {"quantized", quantized},
       {"nodes", transformed(graph.live_nodes(), node)}});
}

}  // namespace ingot::api
