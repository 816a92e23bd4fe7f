#include "aot/onnx/reader.h"
#include "aot/operators.h"
#include "api/boundary.h"
#include "api/json.h"
#include "api/options.h"
#include "support/os.h"

using namespace ingot;       // NOLINT(google-build-using-namespace)
using namespace ingot::api;  // NOLINT(google-build-using-namespace)

namespace {

using aot::Findings;

Findings check_engine(const ir::Engine& engine) {
  if (!engine.is_stripped()) return {};
  return {{{"", "", "the engine was built without its weights: refit it with them"}}};
}

Findings check_model(const std::string& path, const aot::onnx::ReadOptions& options) {
  Findings findings;
  aot::Network network(&findings);
  aot::onnx::read(path, options, network);
  if (findings.blockers.empty()) attempt(&findings, "", "", [&] { return network.build(); });
  return findings;
}

std::string describe(const Findings& findings) {
  Json blockers = Json::array();
  for (const auto& [name, op, message] : findings.blockers)
    blockers.push_back({{"name", name}, {"op", op}, {"message", message}});
  return to_report(
      {{"ok", blockers.empty()}, {"blockers", blockers}, {"unchecked", findings.unchecked}});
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
    const OptionList list(options, {"plugin", "shape"});
    const aot::onnx::ReadOptions reading{list.shapes(), list.all("plugin")};
    const SharedBytes file = os::map_file(name);
    if (!ir::looks_like_engine(file.bytes)) return describe(check_model(name, reading));
    check(reading.shapes.empty(), "shapes are given to a model, and '{}' is an engine", name);
    return describe(check_engine(ir::read_engine(file, name)));
  });
}
