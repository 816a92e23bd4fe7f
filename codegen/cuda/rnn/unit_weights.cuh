// One hidden unit's weights, in the registers of a team of lanes, and their products with what the
// last round told. That is in shared memory, with four bytes for each unit of each sequence.
#pragma once

#include "math.cuh"
#include "tickets.cuh"

namespace ingot {

template <class Config>
class UnitWeights {
 public:
  static constexpr int kGates = Config::kGates;
  static constexpr int kSequences = Config::kSequences;
  static constexpr int kTeam = Config::kTeam;
  static constexpr int kVectors = (Config::kHidden + 4 * kTeam - 1) / (4 * kTeam);
  /// Of a sequence's values. Those that tensor cores read together lie in different banks.
  static constexpr int kPitch = 4 * kTeam * (Config::kOnTensorCores ? kVectors | 1 : kVectors);

  static INGOT_INLINE unsigned slot(unsigned i) { return kBroadcastBytes + 4 * i; }

  /// For tensor cores, a value is the sum of two of 16 bits. Four leading parts lie together, and
  /// then their remainders.
  static INGOT_INLINE void tell(unsigned i, float value) {
    if constexpr (Config::kOnTensorCores) {
      const Weight leading = narrow<Weight>(value);
      const unsigned place = slot(i / 4 * 4) + i % 4 * 2;
      write_shared(place, leading);
      write_shared(place + 8, narrow<Weight>(value - widen(leading)));
    } else {
      write_shared(slot(i), value);
    }
  }

  /// weight(four, gate) gives four adjacent ones, as far as there are any.
  template <class Read>
  INGOT_INLINE void load(const Read& weight) {
#pragma unroll
    for (int i = 0; i < kGates * kVectors; ++i) {
      const int first = first_of(i % kVectors);
      Float4 values = weight(quotient(least(first, Config::kHidden - 1), 4), i / kVectors);
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        if (4 * kTeam * kVectors > Config::kHidden && first + j >= Config::kHidden)
          values.at[j] = 0;
      }
      weights_[i / kVectors][i % kVectors].bits = narrow_vector<Weight>(values);
    }
  }

  /// Adjacent lanes get the totals of one sequence.
  INGOT_INLINE Float4 multiply(unsigned first_slot) const {
    if constexpr (Config::kOnTensorCores) {
      return on_tensor_cores(first_slot);
    } else {
      return by_lanes(first_slot);
    }
  }

 private:
  using Weight = typename Config::Weight;

  /// A tile's rows are two gates of a warp's eight units. Its columns are both parts of four
  /// sequences, so that each lane of a team is left with those of one.
  INGOT_INLINE Float4 on_tensor_cores(unsigned first_slot) const {
    static_assert(kTeam == 4 && kSequences == 4);
    const unsigned column = thread_index() % 32 / 4;
    Float4 tiles[2] = {};
#pragma unroll
    for (int i = 0; i < kVectors; ++i) {
      const auto told = read_shared<Words<2>>(slot(first_slot + column / 2 * kPitch + first_of(i)) +
                                              column % 2 * 8);
#pragma unroll
      for (int gate = 0; gate < kGates; gate += 2) {
        const Words<2> upper = weights_[gate][i].bits;
        const Words<2> lower = weights_[least(gate + 1, kGates - 1)][i].bits;
        mma<Weight>(tiles[gate / 2], {upper.at[0], lower.at[0], upper.at[1], lower.at[1]},
                    told.at[0], told.at[1]);
      }
    }
    Float4 sums;
#pragma unroll
    for (int gate = 0; gate < 4; ++gate)
      sums.at[gate] = tiles[gate / 2].at[gate % 2 * 2] + tiles[gate / 2].at[gate % 2 * 2 + 1];
    return sums;
  }

  /// As lanes add, they halve the sequences that they have.
  INGOT_INLINE Float4 by_lanes(unsigned first_slot) const {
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

  static INGOT_INLINE int first_of(int vector) {
    return 4 * (kTeam * vector + thread_index() % kTeam);
  }

  Packed<Weight, 4> weights_[kGates][kVectors];
};

}  // namespace ingot
