#include <set>

#include "aot/onnx/reader.h"
#include "aot/onnx/wire.h"
#include "aot/operators.h"
#include "api/boundary.h"
#include "api/builder/model_graph.h"
#include "support/lazy_file.h"
#include "support/options.h"
#include "support/os.h"

using namespace ingot;       // NOLINT(google-build-using-namespace)
using namespace ingot::api;  // NOLINT(google-build-using-namespace)

namespace {

using aot::Findings;

Findings check_engine(const ir::Engine& engine) {
  if (!engine.is_stripped()) return {};
  return {{{"", "", "the engine was built without its weights: refit it with them"}}};
}

Findings check_model(const std::string& path, const aot::onnx::ReadOptions& options,
                     aot::Network::LayerListener listener = {}) {
  Findings findings;
  aot::Network network(&findings);
  network.listen(std::move(listener));
  aot::onnx::read(path, options, network);
  if (findings.blockers.empty())
    attempt(&findings, "", "", [&] { return network.build({.strip_weights = true}); });
  return findings;
}

Json verdict_on(const Findings& findings) {
  Json blockers = Json::array();
  for (const auto& [name, op, message] : findings.blockers)
    blockers.push_back({{"name", name}, {"op", op}, {"message", message}});
  return {{"ok", blockers.empty()}, {"blockers", blockers}, {"unchecked", findings.unchecked}};
}

Json verdict_with_graph(const SharedBytes& file, const std::string& path,
                        const aot::onnx::ReadOptions& options) {
  LayerResults results;
  const Findings findings =
      check_model(path, options, [&](const aot::Layer& layer, const ir::Values& outputs) {
        results[layer.name] = transformed(outputs, [](ir::Value x) {
          return x->is<ir::Compound>() ? "a sequence or an optional" : ir::to_string(x);
        });
      });
  Json verdict = verdict_on(findings);
  verdict["graph"] = graph_report(aot::onnx::decode_model(file, os::parent_folder(path), false),
                                  results, findings);
  return verdict;
}

void collect_operators(const aot::onnx::Body& body, std::set<std::string>& operators) {
  for (const aot::onnx::Node& node : body.nodes) {
    operators.insert(node.layer.op);
    for (const aot::onnx::Block& block : node.blocks) collect_operators(block, operators);
  }
}

Json outline_of(const aot::onnx::Model& model) {
  const ir::Names inputs = transformed(model.inputs, [](const auto& input) { return input.name; });
  const std::set<std::string> declared(inputs.begin(), inputs.end());
  Json defaults = Json::array();
  for (const auto& [name, tensor] : model.initializers) {
    if (declared.contains(name))
      defaults.push_back({{"name", name}, {"type", tensor.type}, {"shape", tensor.shape}});
  }
  std::set<std::string> operators;
  collect_operators(model, operators);
  for (const auto& [callee, function] : model.functions) collect_operators(function, operators);
  return {{"inputs", inputs},
          {"defaults", defaults},
          {"external_data", model.external_data},
          {"operators", operators}};
}

Json outline_of(const ir::Engine& engine) {
  const ir::Names inputs = engine.graph.input_names();
  std::set<std::string> constants(engine.weight_names.begin(), engine.weight_names.end());
  for (const auto& [name, baked] : engine.baked) constants.insert(name);
  for (const auto& [name, format] : engine.quantized) constants.insert(name);
  for (const std::string& port : concatenated(inputs, engine.graph.output_names()))
    constants.erase(port);
  return {{"inputs", inputs}, {"constants", constants}};
}

/// What can be said of a file without building it, or reading its weights.
std::string outline_of(const SharedBytes& file, const std::string& path) {
  const ir::Names no_weights;
  return to_report(ir::looks_like_engine(file.bytes)
                       ? outline_of(ir::read_engine(file, path, &no_weights))
                       : outline_of(aot::onnx::decode_model(file, os::parent_folder(path), false)));
}

}  // namespace

ingot_status ingot_operators(char** report) {
  return api::report(report, [] {
    const auto operators = transformed(aot::all_operators(), [](const aot::Operator& op) {
      return Json{{"name", op.name}, {"note", op.note}};
    });
    return to_report({{"oldest_opset", aot::kOldestOpset},
                      {"newest_opset", aot::kNewestOpset},
                      {"operators", operators}});
  });
}

ingot_status ingot_check(const char* path, const ingot_option* options, char** report) {
  return api::report(report, [&] {
    const std::string name = required(path, "path");
    const OptionList list(options, {"graph", "outline", "plugin", "shape"});
    const aot::onnx::ReadOptions reading{list.shapes(), list.all("plugin"), false};
    const LazyFile lazy(name);
    const SharedBytes& file = lazy.contents();
    if (list.flag("outline", false)) return outline_of(file, name);
    const bool wants_graph = list.flag("graph", false);
    if (!ir::looks_like_engine(file.bytes)) {
      return to_report(wants_graph ? verdict_with_graph(file, name, reading)
                                   : verdict_on(check_model(name, reading)));
    }
    check(reading.shapes.empty(), "shapes are given to a model, and '{}' is an engine", name);
    check(!wants_graph, "the option graph is for a model, and '{}' is an engine", name);
    return to_report(verdict_on(check_engine(ir::read_engine(file, name))));
  });
}
