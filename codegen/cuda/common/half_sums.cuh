// GeForce cards multiply float16 at twice the rate if the sums are float16 too. So a short run of
// the depth is summed that way, and then added to float32. A run that overflows leaves an infinity
// or a NaN there, and the block then does all its work again with float32 sums alone.
#pragma once

#include "fragments.cuh"

namespace ingot {

/// Of 16 terms each. A longer run is less exact, and a shorter one leaves more to add.
constexpr int kSlicesInRun = 8;

using HalfTile = Words<2>;

INGOT_INLINE Float4 widen_tile(const HalfTile& tile) {
  const Packed<half, 4> halves{tile};
  return {halves[0], halves[1], halves[2], halves[3]};
}

template <int kTiles>
INGOT_INLINE void add_run(Float4* sums, const HalfTile* run) {
#pragma unroll
  for (int j = 0; j < kTiles; ++j) {
    const Float4 terms = widen_tile(run[j]);
#pragma unroll
    for (int i = 0; i < 4; ++i) sums[j].at[i] += terms.at[i];
  }
}

/// Runs are too small for their total to overflow.
template <int kTiles>
INGOT_INLINE bool has_overflowed(const Float4* sums) {
  float totals[4] = {};
#pragma unroll
  for (int i = 0; i < 4 * kTiles; ++i) totals[i % 4] += sums[i / 4].at[i % 4];
  return !(::fabsf(totals[0] + totals[1] + totals[2] + totals[3]) < real(0x7F800000U));
}

/// Calls take(step, tiles) for each step of `kSlices` slices. Gives whether the block's sums hold.
template <bool kInHalf, int kSlices, int kRows, int kTiles, class Take>
INGOT_INLINE bool sum_steps(Float4 (&sums)[kRows][kTiles], int steps, const Take& take) {
  if constexpr (kInHalf) {
    constexpr int kStepsInRun = most(kSlicesInRun / kSlices, 1);
#pragma unroll 1
    for (int step = 0; step < steps;) {
      HalfTile run[kRows][kTiles] = {};
#pragma unroll 1
      do {
        take(step++, run);
      } while (modulo(step, kStepsInRun) != 0 && step < steps);
      add_run<kRows * kTiles>(sums[0], run[0]);
    }
    return !block_any(has_overflowed<kRows * kTiles>(sums[0]));
  } else {
#pragma unroll 1
    for (int step = 0; step < steps; ++step) take(step, sums);
    return true;
  }
}

/// attempt(Flag<in half>) gives whether its sums hold.
template <bool kHalfSums, class Attempt>
INGOT_INLINE void with_sums_that_hold(const Attempt& attempt) {
  if constexpr (kHalfSums) {
    if (attempt(Flag<true>{})) return;
  }
  attempt(Flag<false>{});
}

}  // namespace ingot
