

#include "ir/passes/raise.h"
#include "support/log.h"

namespace ingot::ir {

Graph raise_operations(const Graph& graph) {
  Graph result = raise_norms(graph);
  result = raise_attention(result);
  log(LogLevel::Debug, "with norms and attention raised:\n{}", result);
  return result;
}

Value before_casts(Value x) {
  while (x->is(Opcode::Cast) && is_float(x->type) && is_float(x->inputs[0]->type)) x = x->inputs[0];
  return x;
}

Value match_root(Value x) {
  const bool is_root =
      x->is(Opcode::Sqrt) || (x->is(Opcode::Pow) && uniform_value(x->inputs[1]) == 0.5);
  return is_root ? x->inputs[0] : Value();
}

std::optional<Scaled> match_scaled(Value x) {
  if (!x->is(Opcode::Mul) && !x->is(Opcode::Div)) return std::nullopt;
  const Value a = x->inputs[0];
  const Value b = x->inputs[1];
  if (const auto factor = uniform_value(b))
    return Scaled{a, x->is(Opcode::Mul) ? *factor : 1 / *factor};
  if (const auto factor = uniform_value(a); factor && x->is(Opcode::Mul)) return Scaled{b, *factor};
  return std::nullopt;
}

}  // namespace ingot::ir
