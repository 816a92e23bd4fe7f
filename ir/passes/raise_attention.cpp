#include "ir/passes/raise.h"

#include <cmath>

#include "ir/passes/rewrite.h"

namespace ingot::ir {
namespace {

/// A score this low swallows whatever is added to it, so choosing it and adding it are the same.
constexpr double kSwallowing = -1e30;
/// Real models have a handful of steps between the product and the softmax.
constexpr int kMaxSteps = 12;

/// Whether `x` only changes the type of its input, or regroups the matrices in it.
bool keeps_matrices(Value x) {
  if (x->is(Opcode::Cast)) return is_float(x->inputs[0]->type);
  if (!x->is<Reshape>() || x->rank() < 2 || x->inputs[0]->rank() < 2) return false;
  return x->dim(-1) == x->inputs[0]->dim(-1) && x->dim(-2) == x->inputs[0]->dim(-2);
}

/// Whether `x` is rows that were divided by their lengths, so that no element is above 1.
bool has_unit_rows(Value x) {
  if (!x->is(Opcode::Div)) return false;
  Value length = x->inputs[1];
  while (length->is<Broadcast>() || length->is(Opcode::Cast) || length->is(Opcode::Max))
    length = length->inputs[0];
  if (!match_root(length) || !length->inputs[0]->is<Reduce>()) return false;
  const Value squares = length->inputs[0]->inputs[0];
  return length->inputs[0]->as<Reduce>()->combiner == Opcode::Add && squares->is(Opcode::Mul) &&
         std::ranges::all_of(squares->inputs, [&](Value factor) {
           return before_casts(factor) == before_casts(x->inputs[0]);
         });
}

/// a × b · scale + bias, with `a` and `b` in the old graph and `bias` in the new.
struct Scores {
  Value a;
  Value b;
  double scale = 1;
  Value bias{};
  Value gain{};  ///< Of each row of `a`, in the new graph.
};

class AttentionRaiser {
 public:
  explicit AttentionRaiser(Rewriter& rewriter) : rewriter_(rewriter) {}

  Value raise(Value product) {
    Attention op;
    const Value softmax = match_softmax(product->inputs[0], op);
    const std::optional<Scores> scores =
        softmax ? match_scores(softmax->inputs[0], kMaxSteps) : std::nullopt;
    if (!scores || scores->a->type != product->type) return {};

    op.scale = scores->scale;
    const auto regrouped = [&](Value x) {
      const Shape batch = part(product->shape, 0, product->rank() - 2);
      return reshape(x, concatenated(batch, {x->dim(-2), x->dim(-1)}));
    };
    const Value a = unscaled(scores->a, op.scale);
    const Value q = regrouped(scores->gain ? a * scores->gain : a);
    const Value k = transposed(regrouped(unscaled(scores->b, op.scale)));
    if (!std::isnormal(op.scale)) return {};
    return attention(q, k, rewriter_(product->inputs[1]),
                     scores->bias ? regrouped(scores->bias) : Value(), op);
  }

 private:
  [[nodiscard]] bool has_one_user(Value x) const { return rewriter_.users(x).size() == 1; }

  /// The softmax that `weights` are, or null. Exporters zero the NaNs of fully masked rows.
  Value match_softmax(Value weights, Attention& op) const {
    while (keeps_matrices(weights) && has_one_user(weights)) weights = weights->inputs[0];
    if (!has_one_user(weights)) return {};
    if (weights->is(Opcode::Select) && uniform_value(weights->inputs[1]) == 0) {
      const Value test = weights->inputs[0];
      weights = weights->inputs[2];
      op.zero_if_masked = true;
      const bool tests_nan = test->is(Opcode::Not) && test->inputs[0]->is(Opcode::Equal) &&
                             test->inputs[0]->inputs == Values{weights, weights};
      if (!tests_nan) return {};
    }
    const auto* norm = weights->as<Normalize>();
    const bool found =
        norm != nullptr && norm->norm == Norm::Softmax && norm->axes == Ints{weights->rank() - 1};
    return found ? weights : Value();
  }

  std::optional<Scores> match_scores(Value x, int steps) {
    if (steps == 0 || !has_one_user(x)) return std::nullopt;
    if (x->is<MatMul>()) return Scores{x->inputs[0], x->inputs[1]};
    std::optional<Scores> scores;
    const auto matches = [&](Value inner) {
      return (scores = match_scores(inner, steps - 1)).has_value();
    };
    const auto add_bias = [&](Value term) {
      scores->bias = scores->bias ? widened(cast(scores->bias, term->type)) + widened(term) : term;
    };

    if (keeps_matrices(x)) {
      if (matches(x->inputs[0]) && scores->bias) scores->bias = reshape(scores->bias, x->shape);
    } else if (const std::optional<Scaled> scaled = match_scaled(x)) {
      if (!matches(scaled->value)) return std::nullopt;
      scores->scale *= scaled->factor;
      if (scores->bias) scores->bias = widened(scores->bias) * scaled->factor;
    } else if (x->is(Opcode::Mul)) {
      // Cosine attention has a learned scale for each head. It goes into the queries, which it
      // cannot make overflow.
      for (size_t i = 0; i < 2 && !scores; ++i) {
        const Value product = x->inputs[i];
        const Value gain = x->inputs[1 - i];
        if (product->is<MatMul>() && has_unit_rows(product->inputs[0]) && gain->is<Broadcast>() &&
            gain->inputs[0]->dim(-1) == 1 && matches(product)) {
          scores->gain = rewriter_(gain->inputs[0]);
        }
      }
    } else if (x->is(Opcode::Add)) {
      for (size_t i = 0; i < 2 && !scores; ++i) {
        if (matches(x->inputs[i])) add_bias(rewriter_(x->inputs[1 - i]));
      }
    } else if (x->is(Opcode::Select)) {
      for (size_t i = 1; i < 3 && !scores; ++i) {
        if (uniform_value(x->inputs[3 - i]).value_or(0) > kSwallowing || !matches(x->inputs[i]))
          continue;
        Values choice = transformed(x->inputs, std::cref(rewriter_));
        choice[i] = scores->bias ? cast(scores->bias, x->type) : scalar_like(choice[3 - i], 0);
        scores->bias = elementwise(Opcode::Select, choice);
      }
    }
    return scores;
  }

  /// `x` in the new graph, with the constant factors that it had moved to `scale`.
  Value unscaled(Value x, double& scale) {
    if (const std::optional<Scaled> scaled = match_scaled(x)) {
      scale *= scaled->factor;
      return unscaled(scaled->value, scale);
    }
    return rewriter_(x);
  }

  Rewriter& rewriter_;
};

}  // namespace

Graph raise_attention(const Graph& graph) {
  return rewrite(graph, [](Value node, Rewriter& rewriter) {
    return node->is<MatMul>() && is_float(node->type) ? AttentionRaiser(rewriter).raise(node)
                                                      : Value();
  });
}

}  // namespace ingot::ir
