// The graph as text, for people.
#include <array>

#include "ir/graph.h"
#include "support/text.h"

namespace ingot::ir {
namespace {

std::string describe(const Field& field, const SizePrinter& print_size) {
  if (!field.text.empty()) return fmt::format("'{}'", field.text);
  const auto elements = transformed(field.elements, [&](const Element& element) {
    if (print_size && std::holds_alternative<Sym>(element))
      return print_size(std::get<Sym>(element));
    return std::visit([](const auto& value) { return fmt::format("{}", value); }, element);
  });
  return elements.size() == 1 ? elements[0] : fmt::format("[{}]", join(elements));
}

std::string describe(const Attention& op) {
  std::string words = fmt::format("scale {:.4g}", op.scale);
  if (op.cap > 0) words += fmt::format(", cap {}", op.cap);
  if (op.keys_after == 0) words += ", causal";
  if (op.keys_before >= 0) words += fmt::format(", {} keys before", op.keys_before);
  if (op.keys_after > 0) words += fmt::format(", {} keys after", op.keys_after);
  return op.zero_if_masked ? words + ", zero if masked" : words;
}

std::string describe(const flow::Collective& op) {
  constexpr std::array kKinds{"all_reduce", "reduce",  "reduce_scatter", "all_gather",
                              "gather",     "scatter", "broadcast",      "all_to_all"};
  constexpr std::array kReductions{"sum", "product", "max", "min", "mean"};
  const auto word = [](const auto& words, auto which) {
    return static_cast<size_t>(which) < words.size() ? words[static_cast<size_t>(which)] : "?";
  };
  return fmt::format("{}<{}{} ranks{}>", word(kKinds, op.kind),
                     op.reduces() ? fmt::format("{} of ", word(kReductions, op.reduction)) : "",
                     op.ranks, op.has_root() ? fmt::format(", root {}", op.root) : "");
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

std::string describe(const Op& op, const SizePrinter& print_size) {
  std::string name(name_of(op));
  std::vector<Field> fields = fields_of(op);
  const auto name_after_first_field = [&](std::string better) {
    name = std::move(better);
    fields.erase(fields.begin());
  };
  std::visit(
      Match{
          [&](const Elementwise& e) { name_after_first_field(fmt::format("{}", e.opcode)); },
          [&](const Reduce& r) { name_after_first_field(fmt::format("reduce_{}", r.combiner)); },
          [&](const Normalize& n) { name_after_first_field(fmt::format("{}", to_string(n.norm))); },
          [&](const Recurrence& r) {
            name = r.cell == Recurrence::Cell::Lstm  ? "lstm"
                   : r.cell == Recurrence::Cell::Gru ? "gru"
                                                     : "rnn";
            fields.clear();
          },
          [&](const Attention& a) {
            name += fmt::format("<{}>", describe(a));
            fields.clear();
          },
          [&](const flow::Collective& c) {
            name = describe(c);
            fields.clear();
          },
          [&](const Custom&) { fields.resize(1); }, [](const auto&) {}},
      op);
  if (fields.empty()) return name;
  return fmt::format("{}<{}>", name,
                     join(transformed(fields, [&](auto& f) { return describe(f, print_size); })));
}

std::string to_string(Value value) {
  const auto* compound = value->as<Compound>();
  if (compound == nullptr) return fmt::format("{} {}", value->type, value->shape);
  if (compound->kind == Compound::Kind::Either) return join(value->inputs, " or ");
  return fmt::format(fmt::runtime(compound->kind == Compound::Kind::Optional ? "an optional {}"
                                                                             : "a sequence of {}"),
                     value->type);
}

std::string to_string(const Graph& graph) {
  NodeMap<std::string> names(graph);
  std::string result;
  int count = 0;
  for (const Value node : graph.live_nodes()) {
    names[node] = fmt::format("%{}", count++);
    for (Value scope = node->scope; scope; scope = scope->scope) result += "  ";
    result += fmt::format("{} = {}({}): {}", names[node], describe(node->op),
                          join(transformed(node->inputs, [&](Value v) { return names[v]; })), node);
    result += node->origins.empty() ? "\n" : fmt::format("  // {}\n", join(node->origins));
  }
  for (const Output& output : graph.outputs()) {
    result += fmt::format("output '{}' = {}\n", output.name, names[output.value]);
  }
  return result;
}

}  // namespace ingot::ir
