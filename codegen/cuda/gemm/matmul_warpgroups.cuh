// The main loop of a matrix product on sm_90a.
#pragma once

#include "matmul_tile.cuh"
#include "warpgroup_intrinsics.cuh"

namespace ingot {

/// With `kOverlap` 1, a step's products run on while the next step's are issued, which takes a
/// stage from those in flight. With 0, another block must fill the gaps. Each warp has one row of
/// tiles.
template <class Tile>
struct WarpgroupLoop {
  static constexpr int kStepsAhead = Tile::kStages - 1 - Tile::kOverlap;

  template <class Feed>
  static INGOT_INLINE void run(typename Tile::Sums& sums, int steps, const Feed& feed) {
    static_assert(Tile::kTilesM == 1 && Tile::kWarpsM % 4 == 0 &&
                  Tile::kWarpsN * Tile::kWarpsK == 1);
    constexpr int kRowBytes = Tile::kStepBytes;
    const uint64 a = describe_rows<kRowBytes>(warpgroup_index() * 64 * kRowBytes);
    const uint64 b = describe_rows<kRowBytes>(Tile::kRows * kRowBytes);
    unsigned stage = 0;
    unsigned spent = kStepsAhead * Tile::kStageBytes;
    pin(sums[0]);
#pragma unroll 1
    for (int step = 0; step < steps; ++step) {
      const auto refill = feed.fetch(step + kStepsAhead, step + kStepsAhead < steps);
      wait_for_copies<kStepsAhead - 1>();
      publish_to_warpgroups();
      sync_block();
      begin_products();
#pragma unroll
      for (int piece = 0; piece < Tile::kPieces; piece += 2) {
        const unsigned start = stage / 16 + piece;
        warpgroup_mma<typename Tile::Element>(sums[0], a + start, b + start);
      }
      commit_products();
      refill(spent);
      wait_for_products<Tile::kOverlap>();
      stage = Tile::stage_after(stage);
      spent = Tile::stage_after(spent);
    }
    wait_for_products<0>();
    pin(sums[0]);
  }
};

}  // namespace ingot
