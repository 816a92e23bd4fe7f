// The graph as text, for people.
#include "ir/graph.h"
#include "support/format.h"

namespace ingot::ir {
namespace {

std::string describe(const Field& field) {
  if (!field.text.empty()) return text("'{}'", field.text);
  const auto elements = transformed(field.elements, [](const Element& element) {
    return std::visit([](const auto& value) { return text("{}", value); }, element);
  });
  return elements.size() == 1 ? elements[0] : text("[{}]", join(elements));
}

std::string_view to_string(Norm norm) {
  switch (norm) {
    case Norm::Standard: return "standardize";
    case Norm::Rms: return "rms_norm";
    case Norm::Softmax: return "softmax";
    default: return "log_softmax";
  }
}

}  // namespace

std::string describe(const Op& op) {
  std::string name(name_of(op));
  std::vector<Field> fields = fields_of(op);
  const auto name_after_first_field = [&](std::string better) {
    name = std::move(better);
    fields.erase(fields.begin());
  };
  std::visit(
      Match{[&](const Elementwise& e) { name_after_first_field(text("{}", e.opcode)); },
            [&](const Reduce& r) { name_after_first_field(text("reduce_{}", r.combiner)); },
            [&](const Normalize& n) { name_after_first_field(text("{}", to_string(n.norm))); },
            [&](const Custom&) { fields.resize(1); }, [](const auto&) {}},
      op);
  if (fields.empty()) return name;
  return text("{}<{}>", name, join(transformed(fields, [](auto& f) { return describe(f); })));
}

std::string to_string(Value value) {
  const auto* compound = value->as<Compound>();
  if (compound == nullptr) return text("{} {}", value->type, value->shape);
  if (compound->kind == Compound::Kind::Either) return join(value->inputs, " or ");
  return text(compound->kind == Compound::Kind::Optional ? "an optional {}" : "a sequence of {}",
              value->type);
}

std::string to_string(const Graph& graph) {
  NodeMap<std::string> names(graph);
  std::string result;
  int count = 0;
  for (const Value node : graph.live_nodes()) {
    names[node] = text("%{}", count++);
    for (Value scope = node->scope; scope; scope = scope->scope) result += "  ";
    result += text("{} = {}({}): {}", names[node], describe(node->op),
                   join(transformed(node->inputs, [&](Value v) { return names[v]; })), node);
    result += node->origins.empty() ? "\n" : text("  // {}\n", join(node->origins));
  }
  for (const Output& output : graph.outputs()) {
    result += text("output '{}' = {}\n", output.name, names[output.value]);
  }
  return result;
}

}  // namespace ingot::ir
