// A recurrent layer as a loop over its steps. Both directions run side by side, so states are
// [directions, batch, hidden]. The backward one reads a reversed copy of each sequence.
#include "jit/expand/expansions.h"

#include <cmath>

#include "ir/vocabulary/idioms.h"

namespace ingot::jit {
namespace {

class RecurrentLoop {
 public:
  using enum Recurrence::Operand;

  RecurrentLoop(const Recurrence& op, const Values& inputs)
      : op_(op),
        inputs_(inputs),
        graph_(*inputs[kGates]->graph),
        steps_(inputs[kGates]->dim(1)),
        hidden_(inputs[kWeights]->dim(1)) {}

  [[nodiscard]] Value expand() const {
    const Value gates = move_axis(with_backward_reversed(inputs_[kGates]), 1, 0);
    const Values first = part(inputs_, kStates, std::ssize(inputs_));
    const Values results =
        count_through(graph_, steps_, first, [&](const Sym& step, const Values& states) {
          Values next = advance(row_of(gates, step), states);
          if (are_all_full()) return Trip{next, {next[0]}};
          const Value is_live = less(size_value(graph_, step), lengths());
          const Value shown = or_zero(is_live, next[0]);
          for (size_t i = 0; i < next.size(); ++i) next[i] = where(is_live, next[i], states[i]);
          return Trip{next, {shown}};
        });
    Values parts{move_axis(with_backward_reversed(move_axis(results.back(), 0, 1)), 1, 0)};
    for (size_t i = 0; i < first.size(); ++i) parts.push_back(unsqueeze(results[i], 0));
    return concat(parts, 0);
  }

 private:
  /// From the input's share of the gates and the states to the next states.
  [[nodiscard]] Values advance(Value x, const Values& states) const {
    if (op_.cell == Recurrence::Cell::Lstm) return advance_lstm(x, states[0], states[1]);
    if (op_.cell == Recurrence::Cell::Gru) return {advance_gru(x, states[0])};
    return {gate_function(0, x + recurrent(states[0], 0, 1))};
  }

  [[nodiscard]] Value advance_gru(Value x, Value h) const {
    const bool resets_last = op_.is_variant;
    const Value own = recurrent(h, 0, resets_last ? 3 : 2);
    const Value update = gate_function(0, gates(x, 0) + gates(own, 0));
    const Value reset = gate_function(0, gates(x, 1) + gates(own, 1));
    const Value recalled = resets_last ? reset * gates(own, 2) : recurrent(reset * h, 2, 1);
    return (-update + 1) * gate_function(1, gates(x, 2) + recalled) + update * h;
  }

  [[nodiscard]] Values advance_lstm(Value x, Value h, Value old_cell) const {
    enum Gate : uint8_t { kInput, kOutput, kForget, kCell };
    const Value sums = x + recurrent(h, 0, 4);
    const auto gate = [&](Gate which, Value cell) {
      const Value y = gates(sums, which);
      return gate_function(0, has(kPeepholes) ? y + gates(inputs_[kPeepholes], which) * cell : y);
    };
    const Value input = gate(kInput, old_cell);
    const Value forget = op_.is_variant ? -input + 1 : gate(kForget, old_cell);
    const Value cell = forget * old_cell + input * gate_function(1, gates(sums, kCell));
    return {gate(kOutput, cell) * function(2, cell), cell};
  }

  /// Those for `count` gates from `first` on, along the last axis.
  [[nodiscard]] Value gates(Value x, int64_t first, int64_t count = 1) const {
    return slice(x, x->rank() - 1, hidden_ * first, hidden_ * count);
  }

  /// The state times the weights of some gates, plus their bias.
  [[nodiscard]] Value recurrent(Value state, int64_t first, int64_t count) const {
    const Value weights = gates(inputs_[kWeights], first, count);
    const Value y = cast(matmul(cast(state, weights->type), weights), state->type);
    return has(kBias) ? y + gates(inputs_[kBias], first, count) : y;
  }

  [[nodiscard]] Value gate_function(size_t which, Value x) const {
    return function(which, std::isinf(op_.clip) ? x : clamp(x, -op_.clip, op_.clip));
  }

  /// Each direction has its own.
  [[nodiscard]] Value function(size_t forward, Value x) const {
    const size_t backward = forward + op_.activations.size() - op_.activation_count();
    const auto facts = [&](size_t i) {
      return std::tuple(op_.activations[i], op_.alphas[i], op_.betas[i]);
    };
    const auto apply = [&](size_t i, Value y) {
      return activate(op_.activations[i], y, op_.alphas[i], op_.betas[i]);
    };
    if (facts(forward) == facts(backward)) return apply(forward, x);
    const Value first = apply(forward, slice(x, 0, 0, 1));
    return concat({first, apply(backward, slice(x, 0, 1, 1))}, 0);
  }

  [[nodiscard]] bool has(Recurrence::Operand operand) const {
    return uniform_value(inputs_[operand]) != 0;
  }
  [[nodiscard]] bool are_all_full() const {
    const auto* literal = inputs_[kLengths]->as<Literal>();
    return literal != nullptr && literal->elements == std::vector<Element>{steps_};
  }
  /// As a column.
  [[nodiscard]] Value lengths() const { return unsqueeze(inputs_[kLengths], 1); }

  /// `x` is [directions, steps, batch, features]. Padding stays at the end.
  [[nodiscard]] Value with_backward_reversed(Value x) const {
    if (!op_.ends_backward) return x;
    const Value step = iota(graph_, x->shape, 1);
    const Value length = are_all_full() ? size_value(graph_, steps_) : lengths();
    const Value is_backward = equal(iota(graph_, x->shape, 0), size_value(graph_, x->dim(0) - 1));
    return take_along(x, 1, where(both(is_backward, less(step, length)), length - 1 - step, step));
  }

  const Recurrence& op_;
  const Values& inputs_;
  Graph& graph_;
  Sym steps_;
  Sym hidden_;
};

}  // namespace

Value expand(const Recurrence& op, const Values& inputs) {
  return RecurrentLoop(op, inputs).expand();
}

}  // namespace ingot::jit
