// Attention's two products, on sm_90a. Each is waited for at once: while one block works on its
// softmax, another has the tensor cores.
#pragma once

#include "attention_tile.cuh"
#include "warpgroup_intrinsics.cuh"

namespace ingot {

/// A step's weights, as the first operand of their product with the values.
template <class Tile>
struct WarpgroupWeights {
  static constexpr int kSlices = Tile::kKeys / 16;

  explicit INGOT_INLINE WarpgroupWeights(const typename Tile::Scores& weights) {
#pragma unroll
    for (int i = 0; i < kSlices; ++i) operands[i] = Tile::as_operand(weights[0] + 2 * i);
  }

  /// `values` describes those of 16 keys, and adding `stride` gives the next 16.
  INGOT_INLINE void start_mixing(typename Tile::Rows& rows, uint64 values, unsigned stride) const {
#pragma unroll
    for (int i = 0; i < kSlices; ++i)
      warpgroup_mma<typename Tile::Element>(rows[0].sums, operands[i], values + stride * i);
    commit_products();
  }

  Words<4> operands[kSlices];
};

template <class Tile>
INGOT_INLINE void mix_by_warpgroup(typename Tile::Rows& rows, const typename Tile::Scores& weights,
                                   uint64 values, unsigned stride) {
  const WarpgroupWeights<Tile> operand(weights);
  pin(rows[0].sums);
  begin_products();
  operand.start_mixing(rows, values, stride);
  wait_for_products<0>();
  pin(rows[0].sums);
}

template <class Tile>
struct WarpgroupProducts {
  static_assert(Tile::kTilesM == 1 && Tile::kWarps % 4 == 0);
  using T = typename Tile::Key;
  using Queries = typename Tile::Queries;
  using Keys = typename Tile::Keys;

  template <class Fetch>
  static INGOT_INLINE void score(typename Tile::Scores& scores, unsigned keys, const Fetch& fetch) {
    const uint64 q =
        describe_blocks(Queries::offset(warpgroup_index() * 64, 0), Queries::kPitch, 128);
    const uint64 k = describe_blocks(keys, Keys::kPitch, 128);
    wait_for_copies<0>();
    publish_to_warpgroups();
    sync_block();
    begin_products();
    warpgroup_mma<T, 0>(scores[0], q, k);
#pragma unroll
    for (int piece = 2; piece < Keys::kPieces; piece += 2) {
      warpgroup_mma<T>(scores[0], q + Queries::offset(0, piece) / 16,
                       k + Keys::offset(0, piece) / 16);
    }
    commit_products();
    fetch();
    wait_for_products<0>();
    pin(scores[0]);
  }

  static INGOT_INLINE void mix(typename Tile::Rows& rows, const typename Tile::Scores& weights,
                               unsigned values) {
    mix_by_warpgroup<Tile>(rows, weights, describe_blocks(values, 128, Tile::Values::kPitch), 16);
  }
};

}  // namespace ingot
