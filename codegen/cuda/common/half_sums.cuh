// GeForce cards multiply float16 at twice the rate if the sums are float16 too. So a short run of
// the depth is summed that way, and then added to float32. A run that overflows leaves an infinity
// or a NaN there, and the block then does all its work again with float32 sums alone.
#pragma once

#include "fragments.cuh"

namespace ingot {

using HalfTile = Words<2>;

INGOT_INLINE Float4 widen_tile(const HalfTile& tile) {
  const Packed<half, 4> halves{tile};
  return {halves[0], halves[1], halves[2], halves[3]};
}

template <int kTiles>
INGOT_INLINE void add_run(Float4 (&sums)[kTiles], const HalfTile (&run)[kTiles]) {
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

/// attempt(sums_in_half) gives whether any of the block's sums overflowed.
template <bool kHalfSums, class Attempt>
INGOT_INLINE void until_sums_hold(const Attempt& attempt) {
  if constexpr (kHalfSums) {
#pragma unroll 1
    for (bool sums_in_half = true; attempt(sums_in_half); sums_in_half = false) {
    }
  } else {
    attempt(false);
  }
}

}  // namespace ingot
