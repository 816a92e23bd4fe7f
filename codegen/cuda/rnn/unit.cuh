// What the threads of one hidden unit keep in registers.
//
// Config: Weight; kHidden; kGates; kIsVariant; kDirections; kEndsBackward; kTeam, the lanes of a
// unit; kWarps; kSequences, of a job. The functors take the indices of a Recurrence's operands.
#pragma once

#include "cells.cuh"
#include "tickets.cuh"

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

/// One unit's weights, and their products with what the last round told. A team of lanes shares
/// them.
template <class Config>
class UnitWeights {
 public:
  static constexpr int kGates = Config::kGates;
  static constexpr int kSequences = Config::kSequences;
  static constexpr int kTeam = Config::kTeam;
  static constexpr int kVectors = (Config::kHidden + 4 * kTeam - 1) / (4 * kTeam);
  static constexpr int kPitch = 4 * kTeam * kVectors;  ///< Of a sequence's values in shared memory.

  static INGOT_INLINE unsigned slot(unsigned i) { return kBroadcastBytes + 4 * i; }

  /// weight(four, gate) gives four adjacent ones, as far as there are any.
  template <class Weight>
  INGOT_INLINE void load(const Weight& weight) {
#pragma unroll
    for (int i = 0; i < kGates * kVectors; ++i) {
      const int first = first_of(i % kVectors);
      Float4 values = weight(quotient(least(first, Config::kHidden - 1), 4), i / kVectors);
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        if (kPitch > Config::kHidden && first + j >= Config::kHidden) values.at[j] = 0;
      }
      weights_[i / kVectors][i % kVectors].bits = narrow_vector<typename Config::Weight>(values);
    }
  }

  /// Adjacent lanes get the totals of one sequence. As they add, they halve the sequences that they
  /// have.
  INGOT_INLINE Vector<float, 4> multiply(unsigned first_slot) const {
    Vector<float, 4> sums[kSequences] = {};
#pragma unroll
    for (int i = 0; i < kVectors * kSequences; ++i) {
      const auto told = read_shared<Float4>(
          slot(first_slot + i % kSequences * kPitch + first_of(i / kSequences)));
#pragma unroll
      for (int j = 0; j < 4 * kGates; ++j) {
        sums[i % kSequences].at[j % kGates] +=
            weights_[j % kGates][i / kSequences][j / kGates] * told.at[j / kGates];
      }
    }
#pragma unroll
    for (int mask = kTeam / 2; mask > 0; mask /= 2) {
      const int half = kSequences * mask / kTeam;
      const bool is_upper = (thread_index() & mask) != 0;
#pragma unroll
      for (int i = 0; i < most(kSequences / 2, 1) * kGates; ++i) {
        if (i / kGates >= most(half, 1)) continue;
        float& lower = sums[i / kGates].at[i % kGates];
        const float upper = sums[i / kGates + half].at[i % kGates];
        lower = (is_upper ? upper : lower) + exchange(is_upper ? lower : upper, mask);
      }
    }
    return sums[0];
  }

 private:
  static INGOT_INLINE int first_of(int vector) {
    return 4 * (kTeam * vector + thread_index() % kTeam);
  }

  Packed<typename Config::Weight, 4> weights_[kGates][kVectors];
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
