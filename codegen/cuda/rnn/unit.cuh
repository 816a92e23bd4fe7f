// What the threads of one hidden unit keep in registers.
//
// Config: Weight; kHidden; kGates; kIsVariant; kDirections; kEndsBackward; kTeam, the lanes of a
// unit; kWarps; kSequences, of a job; kOnTensorCores. The functors take the indices of a
// Recurrence's operands.
#pragma once

#include "cells.cuh"
#include "unit_weights.cuh"

namespace ingot {

template <class Index>
struct RecurrenceSizes {
  Index steps;
  Index batch;
  float clip;
};

/// The order in which one direction goes through one sequence.
template <class Config, class Index>
class Timeline {
 public:
  INGOT_INLINE Timeline(int direction, Index length)
      : length_(length),
        is_backward_(Config::kEndsBackward && direction == Config::kDirections - 1) {}

  INGOT_INLINE bool is_live(Index step) const { return step < length_; }
  INGOT_INLINE Index time_of(Index step) const {
    return is_backward_ && is_live(step) ? length_ - 1 - step : step;
  }

 private:
  Index length_;
  bool is_backward_;
};

template <class Config>
class Unit {
 public:
  static constexpr int kGates = Config::kGates;
  static constexpr unsigned kRounds = kGates == 3 && !Config::kIsVariant ? 2 : 1;  ///< In a step.
  using Given = Vector<float, 4>;

  template <class Weight, class Bias, class Peephole>
  INGOT_INLINE void load(int direction, int unit, const Weight& weight, const Bias& bias,
                         const Peephole& peephole) {
    const auto column = [&](int gate) { return gate * Config::kHidden + unit; };
    weights_.load([&](int four, int gate) { return weight(direction, four, column(gate)); });
#pragma unroll
    for (int i = 0; i < kGates; ++i) {
      biases_[i] = bias(direction, 0, column(i));
      if (i < 3) sums_.peepholes[i] = peephole(direction, 0, column(i));
    }
  }

  template <class Gates, class Index>
  static INGOT_INLINE Given given_at(const Gates& gates, int direction, Index time, Index sequence,
                                     int unit) {
    Given given{};
#pragma unroll
    for (int i = 0; i < kGates; ++i)
      given.at[i] = gates(direction, time, sequence, i * Config::kHidden + unit);
    return given;
  }

  /// As `advance`. What the last round told is in shared memory, from `first_slot` on.
  template <class Function>
  INGOT_INLINE float take_round(UnitState& state, const Given& given, unsigned round,
                                unsigned first_slot, float clip, const Function& function) {
    constexpr bool kIsVariant = Config::kIsVariant != 0;
    const Vector<float, 4> products = weights_.multiply(first_slot);
#pragma unroll
    for (int i = 0; i < kGates; ++i) {
      sums_.given[i] = given.at[i];
      sums_.recalled[i] = products.at[i] + biases_[i];
    }
    return advance<kIsVariant>(state, sums_, round % kRounds == 1, clip, function);
  }

 private:
  UnitWeights<Config> weights_;
  UnitSums<kGates> sums_{};
  float biases_[kGates];
};

}  // namespace ingot
