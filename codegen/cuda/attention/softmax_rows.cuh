// The running softmax of flash attention, for one tile of 16 queries.
#pragma once

#include "fragments.cuh"
#include "split_k.cuh"
#include "team.cuh"

namespace ingot {

INGOT_INLINE float minus_infinity() { return real(0xFF800000U); }

/// A lane has two rows, `lower` 0 and 1. A key's weight is exp2((score - peak) * slope).
template <int kTiles>
struct SoftmaxRows {
  static constexpr int kVectors = kTiles + 1;

  /// Replaces scores with weights. The sums must then `catch_up`. `kHasBias` says that scores
  /// may be so far below zero, as masks are, that they must be subtracted before they are scaled.
  template <bool kHasBias, int kKeyTiles>
  INGOT_INLINE void weigh(Float4 (&scores)[kKeyTiles], float slope) {
#pragma unroll
    for (int lower = 0; lower < 2; ++lower) {
      float highest = peak[lower];
#pragma unroll
      for (int i = 0; i < 2 * kKeyTiles; ++i) highest = ::fmaxf(highest, in_run(scores, lower, i));
      highest = ::fmaxf(highest, exchange(highest, 1));
      highest = ::fmaxf(highest, exchange(highest, 2));
      const float base = raise_peak(lower, highest, slope);
#pragma unroll
      for (int i = 0; i < 2 * kKeyTiles; ++i) {
        float& score = in_run(scores, lower, i);
        score = approximate_exp2(kHasBias ? (score - base) * slope : score * slope - base * slope);
        total[lower] += score;
      }
    }
  }

  /// Rescales the sums for the last step's peaks.
  INGOT_INLINE void catch_up() {
    rescale(0, lag[0]);
    rescale(1, lag[1]);
  }

  INGOT_INLINE void catch_up_and_add(int tile, const Float4& terms) {
#pragma unroll
    for (int i = 0; i < 4; ++i) sums[tile].at[i] = sums[tile].at[i] * lag[i / 2] + terms.at[i];
  }

  /// Gives true in the one warp that then has the result for all the keys. `Parts` is as SplitK.
  template <int kSplits, class Parts>
  INGOT_INLINE bool join_splits(const Parts& tile, int own, float slope) {
    tile.put(own, kTiles, {peak[0], peak[1], total[0], total[1]});
#pragma unroll
    for (int j = 0; j < kTiles; ++j) tile.put(own, j, sums[j]);
    if (!tile.arrives_last()) return false;
    *this = {};
    constexpr int kSplitsAtOnce = most(36 / kVectors, 1);
#pragma unroll kSplitsAtOnce
    for (int split = 0; split < kSplits; ++split) {
      const Float4 statistics = tile.get(split, kTiles);
      Float4 others[kTiles];
#pragma unroll
      for (int j = 0; j < kTiles; ++j) others[j] = tile.get(split, j);
#pragma unroll
      for (int lower = 0; lower < 2; ++lower) {
        const float base = raise_peak(lower, ::fmaxf(peak[lower], statistics.at[lower]), slope);
        rescale(lower, lag[lower]);
        const float weight = approximate_exp2((statistics.at[lower] - base) * slope);
        total[lower] += weight * statistics.at[2 + lower];
#pragma unroll
        for (int i = 0; i < 2 * kTiles; ++i) {
          in_run(sums, lower, i) += weight * in_run(others, lower, i);
        }
      }
    }
    return true;
  }

  /// Of all four lanes that share the row.
  [[nodiscard]] INGOT_INLINE float total_of(int lower) const {
    const float two = total[lower] + exchange(total[lower], 1);
    return two + exchange(two, 2);
  }

  INGOT_INLINE void normalize(bool zero_if_masked) {
#pragma unroll
    for (int lower = 0; lower < 2; ++lower) {
      const float all = total_of(lower);
      rescale(lower, zero_if_masked && all == 0 ? 0 : approximate_reciprocal(all));
    }
  }

  /// Gives what to subtract from scores: the peak, unless every key so far was masked.
  INGOT_INLINE float raise_peak(int lower, float highest, float slope) {
    const float base = highest == minus_infinity() ? 0 : highest;
    lag[lower] = approximate_exp2((peak[lower] - base) * slope);
    total[lower] *= lag[lower];
    peak[lower] = highest;
    return base;
  }

  INGOT_INLINE void rescale(int lower, float factor) {
#pragma unroll
    for (int i = 0; i < 2 * kTiles; ++i) in_run(sums, lower, i) *= factor;
  }

  float peak[2] = {minus_infinity(), minus_infinity()};
  float total[2] = {};  ///< Of this lane's keys.
  float lag[2] = {};
  Float4 sums[kTiles] = {};
};

}  // namespace ingot
