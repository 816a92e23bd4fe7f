// One hidden unit of an RNN, a GRU or an LSTM, and ONNX's activations for them.
#pragma once

#include "math.cuh"

namespace ingot {

namespace activation {

// Each takes an alpha and a beta, and may ignore them.
// clang-format off
#define INGOT_ACTIVATION(name, formula) \
  INGOT_INLINE float name(float x, [[maybe_unused]] float alpha, [[maybe_unused]] float beta) { \
    return formula; \
  }
INGOT_ACTIVATION(relu, op::max(x, 0.0F))
INGOT_ACTIVATION(sigmoid, op::sigmoid(x))
INGOT_ACTIVATION(tanh, op::tanh(x))
INGOT_ACTIVATION(softplus, op::max(x, 0.0F) + op::log1p(op::exp(-op::abs(x))))
INGOT_ACTIVATION(softsign, x / (1 + op::abs(x)))
INGOT_ACTIVATION(elu, x < 0 ? alpha * op::expm1(x) : x)
INGOT_ACTIVATION(leaky_relu, x < 0 ? alpha * x : x)
INGOT_ACTIVATION(thresholded_relu, x > alpha ? x : 0)
INGOT_ACTIVATION(affine, alpha * x + beta)
INGOT_ACTIVATION(hard_sigmoid, op::min(op::max(alpha * x + beta, 0.0F), 1.0F))
INGOT_ACTIVATION(scaled_tanh, alpha * op::tanh(beta * x))
// clang-format on

}  // namespace activation

struct alignas(8) UnitState {
  float hidden;
  float carried;  ///< An LSTM's cell, or between a GRU's two rounds, its update gate.
};

/// What a unit has for one round of one step. The number of gates tells the kind of cell.
template <int kGates>
struct UnitSums {
  float given[kGates];     ///< The input's share of each gate.
  float recalled[kGates];  ///< That of what the last round told, with its bias.
  float peepholes[3];
};

/// Changes the state, and gives what to tell the other units for the next round. A GRU that resets
/// before its product takes two rounds for a step. function(which, x) is an activation.
template <bool kIsVariant, int kGates, class Function>
INGOT_INLINE float advance(UnitState& state, const UnitSums<kGates>& sums, bool is_second_round,
                           float clip, const Function& function) {
  const auto gate = [&](int which, float x) {
    return function(which, clip < real(0x7F800000U) ? op::min(op::max(x, -clip), clip) : x);
  };
  const auto sum = [&](int i) { return sums.given[i] + sums.recalled[i]; };
  if constexpr (kGates == 1) {
    state.hidden = gate(0, sum(0));
  } else if constexpr (kGates == 4) {
    const auto peeping = [&](int i) {
      return gate(0, sums.peepholes[i] == 0 ? sum(i) : sum(i) + sums.peepholes[i] * state.carried);
    };
    const float input = peeping(0);
    state.carried = (kIsVariant ? 1 - input : peeping(2)) * state.carried + input * gate(1, sum(3));
    state.hidden = peeping(1) * function(2, state.carried);
  } else {
    float candidate = sum(2);
    if (!is_second_round) {
      const float reset = gate(0, sum(1));
      state.carried = gate(0, sum(0));
      if (!kIsVariant) return reset * state.hidden;
      candidate = sums.given[2] + reset * sums.recalled[2];
    }
    state.hidden = (1 - state.carried) * gate(1, candidate) + state.carried * state.hidden;
  }
  return state.hidden;
}

}  // namespace ingot
