#include "ir/passes/raise.h"

#include <cmath>

#include "ir/passes/rewrite.h"

namespace ingot::ir {
namespace {

/// A statistic as it was computed, before it was spread over its row.
Value before_spreading(Value x) {
  x = before_casts(x);
  return x->is<Broadcast>() ? before_spreading(x->inputs[0]) : x;
}

struct Mean {
  Value of;
  Ints axes;
};

std::optional<Mean> match_mean(Value x) {
  const std::optional<Scaled> scaled = match_scaled(before_spreading(x));
  if (!scaled) return std::nullopt;
  const Value sum = before_casts(scaled->value);
  const auto* op = sum->as<Reduce>();
  if (op == nullptr || op->combiner != Opcode::Add) return std::nullopt;
  const Sym count = product(permuted(sum->inputs[0]->shape, op->axes));
  if (!count.is_constant()) return std::nullopt;
  if (std::abs(scaled->factor * static_cast<double>(count.constant()) - 1) > 1e-6)
    return std::nullopt;
  return Mean{before_casts(sum->inputs[0]), op->axes};
}

/// The v of 1 / sqrt(v), or null.
Value match_inverse_root(Value x) {
  x = before_spreading(x);
  if (x->is(Opcode::Pow) && uniform_value(x->inputs[1]) == -0.5) return x->inputs[0];
  return x->is(Opcode::Div) && uniform_value(x->inputs[0]) == 1
             ? match_root(before_spreading(x->inputs[1]))
             : Value();
}

/// The Normalize node for x / sqrt(radicand), or null.
Value raise(Value x, Value radicand, Rewriter& rewriter) {
  if (!radicand) return {};
  x = before_casts(x);
  Value variance = before_casts(radicand);
  double epsilon = 0;
  for (size_t i = 0; i < 2 && variance->is(Opcode::Add); ++i) {
    if (const auto constant = uniform_value(variance->inputs[i])) {
      epsilon = *constant;
      variance = variance->inputs[1 - i];
      break;
    }
  }
  const std::optional<Mean> squares = match_mean(variance);
  if (!squares || !squares->of->is(Opcode::Mul)) return {};
  if (before_casts(squares->of->inputs[0]) != x || before_casts(squares->of->inputs[1]) != x)
    return {};

  const std::optional<Mean> center = x->is(Opcode::Sub) ? match_mean(x->inputs[1]) : std::nullopt;
  const bool centered =
      center && center->axes == squares->axes && center->of == before_casts(x->inputs[0]);
  return normalize(centered ? Norm::Standard : Norm::Rms,
                   cast(rewriter(centered ? center->of : x), radicand->type), squares->axes,
                   epsilon);
}

}  // namespace

Graph raise_norms(const Graph& graph) {
  return rewrite(graph, [](Value node, Rewriter& rewriter) -> Value {
    if (!is_float(node->type)) return {};
    Value raised;
    if (node->is(Opcode::Div))
      raised = raise(node->inputs[0], match_root(before_spreading(node->inputs[1])), rewriter);
    for (size_t i = 0; i < 2 && !raised && node->is(Opcode::Mul); ++i) {
      raised = raise(node->inputs[i], match_inverse_root(node->inputs[1 - i]), rewriter);
    }
    return raised ? cast(raised, node->type) : raised;
  });
}

}  // namespace ingot::ir
