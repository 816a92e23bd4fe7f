#include "aot/passes/port_types.h"

#include "ir/passes/rewrite.h"
#include "ir/vocabulary/ops.h"
#include "support/error.h"
#include "support/wildcard.h"

namespace ingot::aot {
namespace {

using ir::DType;
using ir::Value;

void check_matches(const PortTypes& rules, const ir::Names& names) {
  for (const auto& rule : rules) {
    const auto matches = [&](const auto& name) { return matches_wildcard(rule.first, name); };
    check(std::ranges::any_of(names, matches), "a type is given for '{}', which is none of: {}",
          rule.first, join(names));
  }
}

DType type_for(const std::string& name, Value port, const PortTypes& rules) {
  DType type = port->type;
  for (const auto& [pattern, wanted] : rules) {
    if (matches_wildcard(pattern, name)) type = wanted;
  }
  check(type == port->type || (!is_code(type) && !is_code(port->type)),
        "'{}' cannot go from {} to {}: put a Cast in the model", name, port->type, type);
  return type;
}

}  // namespace

ir::Graph convert_ports(const ir::Graph& graph, const PortTypes& inputs, const PortTypes& outputs) {
  check_matches(inputs, graph.input_names());
  check_matches(outputs, graph.output_names());
  ir::Graph result = rewrite(graph, [&](Value old, ir::Rewriter& rewriter) -> Value {
    const auto* input = old->as<ir::Input>();
    if (input == nullptr) return {};
    const DType type = type_for(input->name, old, inputs);
    return cast(rewriter.graph().add_input(input->name, type, old->shape), old->type);
  });
  for (size_t i = 0; i < result.outputs().size(); ++i) {
    const auto [name, value] = result.outputs()[i];
    result.set_origins(value->origins);
    const DType type = type_for(name, value, outputs);
    check(type == value->type || !value->is<ir::flow::Trim>(),
          "the output '{}' is a sequence or an optional, and must keep its type", name);
    result.set_output(i, cast(value, type));
  }
  return result;
}

}  // namespace ingot::aot
