#include "ir/passes/rewrite.h"

namespace ingot::ir {

Value Rewriter::copy(Value old) {
  if (const auto* input = old->as<Input>()) {
    return result_.add_input(input->name, old->type, old->shape);
  }
  return result_.add({old->op, old->type, old->shape,
                      transformed(old->inputs, [&](Value input) { return (*this)(input); })});
}

/// A node that swallowed others answers for their layers too.
void Rewriter::inherit_origins(const Values& old_nodes) {
  NodeMap<bool> live(result_);
  for (const Value node : result_.live_nodes()) live[node] = true;
  std::unordered_map<int, Names> orphans;
  for (const Value old : old_nodes) {
    if (old->inputs.empty()) continue;
    Names origins = old->origins;
    for (const Value input : old->inputs) {
      if (auto adopted = orphans.extract(input->id))
        origins = concatenated(adopted.mapped(), origins);
    }
    if (const Value now = replacements_[old]; live[now]) {
      result_.add_origins(now, origins);
    } else {
      orphans[old->id] = std::move(origins);
    }
  }
}

Graph rewrite(const Graph& old, const Rewriter::Rule& rule) {
  Rewriter rewriter(old);
  Graph& result = rewriter.result_;
  for (const Constraint& constraint : old.constraints()) result.require(constraint);
  const Values nodes = old.live_nodes();
  for (const Value node : nodes) {
    result.set_origins(node->origins, node->origins.empty() ? "" : node->origins.back());
    result.set_scope(rewriter(node->scope));
    const Value replacement = rule(node, rewriter);
    rewriter.replacements_[node] = replacement ? replacement : rewriter.copy(node);
  }
  for (const Output& output : old.outputs()) result.add_output(output.name, rewriter(output.value));
  result.set_scope({});
  rewriter.inherit_origins(nodes);
  return std::move(result);
}

Node with_sizes_replaced(const Node& node, const Replacement& replacement) {
  std::vector<Field> fields = fields_of(node.op);
  for (Field& field : fields) {
    for (Element& element : field.elements) {
      if (auto* size = std::get_if<Sym>(&element)) *size = replace(*size, replacement);
    }
  }
  return {make_op(name_of(node.op), fields),
          node.type,
          transformed(node.shape, [&](const Sym& size) { return replace(size, replacement); }),
          {}};
}

Graph specialize(const Graph& old, const Replacement& replacement) {
  Graph result;
  NodeMap<Value> values(old);
  for (const Value node : old.live_nodes()) {
    Node made = with_sizes_replaced(*node, replacement);
    made.inputs = transformed(node->inputs, [&](Value x) { return values[x]; });
    result.set_origins(node->origins);
    const auto* input = node->as<Input>();
    values[node] = input != nullptr
                       ? result.add_input(input->name, made.type, std::move(made.shape))
                       : result.add(std::move(made));
  }
  for (const Output& output : old.outputs()) result.add_output(output.name, values[output.value]);
  return result;
}

}  // namespace ingot::ir
