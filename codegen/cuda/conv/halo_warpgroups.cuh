// A convolution of few channels by patches, on sm_90a. A block keeps all the weights, and each of
// its warpgroups takes one patch after another. They never wait for each other, so some multiply
// while others load and store.
#pragma once

#include "patches.cuh"
#include "warpgroup_intrinsics.cuh"

namespace ingot {

/// `Config` also has kWarpgroups.
template <class Config, class Index, class A, class B, class Epilogue>
INGOT_INLINE void convolve_by_warpgroups(const ImageSizes<Index>& sizes, unsigned block,
                                         unsigned blocks, const A& a, const B& b,
                                         const Epilogue& epilogue) {
  using Patch = Patch<Config, Index>;
  using Halo = typename Patch::Halo;
  constexpr int kSide = 8;  // One product has a square of this side, and a patch has two squares.
  constexpr int kTiles = Patch::kTiles;
  using Weights = SharedRows<8 * kTiles, Patch::kTaps * Patch::kChunkBytes, Config::kByPieces>;
  static_assert(Patch::kPasses == 1 && Config::kPatchHeight == kSide);

  const unsigned group = warpgroup_index();
  const unsigned halo = Weights::kBytes + group * Halo::kBytes;
  const Index stride = blocks * Config::kWarpgroups;
  const auto fetch = [&](Index index) {
    const Patch patch(sizes, index);
    if (patch.exists()) patch.template fetch<128>(halo, 0, a);
    commit_copies();
  };

  if constexpr (!Config::kConstantB) wait_for_inputs();
  Weights::template copy<128 * Config::kWarpgroups, 1>(0, [&](int slot, int piece) {
    return Patch(sizes, 0).weights(b, 0, slot, piece / Halo::kPieces, piece % Halo::kPieces);
  });
  if constexpr (Config::kConstantB) wait_for_inputs();
  Index index = group * blocks + block;
  fetch(index);
  wait_for_copies<0>();
  publish_to_warpgroups();
  sync_block();

  const uint64 pixels = describe_blocks(halo, Halo::kPitch, Patch::kHaloWidth * 16);
  const uint64 weights = describe_blocks(0, Weights::kPitch, 128);
#pragma unroll 1
  for (; Patch(sizes, index).exists(); index += stride) {
    Float4 sums[2][kTiles] = {};
    pin(sums[0]);
    pin(sums[1]);
    // Unrolled, its descriptors would all be worked out ahead, and fill the registers.
#pragma unroll 1
    for (int tap = 0; tap < Patch::kTaps; ++tap) {
      const uint64 x = pixels + Patch::offset_of(tap);
      const uint64 w = weights + tap * (Weights::offset(0, Halo::kPieces) / 16);
      begin_products();
#pragma unroll
      for (int piece = 0; piece < Halo::kPieces; piece += 2) {
#pragma unroll
        for (int square = 0; square < 2; ++square) {
          warpgroup_mma<typename Config::Element>(sums[square],
                                                  x + Halo::offset(square * kSide, piece) / 16,
                                                  w + Weights::offset(0, piece) / 16);
        }
      }
      commit_products();
    }
    wait_for_products<0>();
    pin(sums[0]);
    pin(sums[1]);
    sync_warpgroup();
    fetch(index + stride);

    // Runs go down a warp's two rows of pixels, then across the squares, then through the filters.
    const Patch patch(sizes, index);
    const auto begin_run = [&](int run) {
      return patch.begin_run(thread_index() / 32 % 4 * 2 + run % 2,
                             run / 2 % 2 * kSide + lane_row(), 0, run / 4, epilogue);
    };
    const auto sums_of_run = [&](int run) {
      return run_of<Config::kRunLength>(sums[run / 2 % 2] + run / 4 * Patch::kTilesInRun, run % 2);
    };
    finish_in_batches<4 * kTiles / Patch::kTilesInRun, 4>(begin_run, sums_of_run);
    wait_for_copies<0>();
    publish_to_warpgroups();
    sync_warpgroup();
  }
}

}  // namespace ingot
