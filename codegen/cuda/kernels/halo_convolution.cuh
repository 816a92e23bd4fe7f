// A convolution of few channels on sm_90a. As a plain product it would fetch each pixel once for
// each tap, and wait on L2. Here a block keeps all the weights, and each of its warpgroups takes
// one patch after another: it fetches the patch with its halo once, and the taps are offsets into
// that. Warpgroups never wait for each other, so some multiply while others load and store.
#pragma once

#include "fragments.cuh"
#include "pieces.cuh"
#include "warpgroup_intrinsics.cuh"

namespace ingot {

/// Of the result.
template <class Index>
struct ImageSizes {
  Index images;
  Index height;
  Index width;
  unsigned blocks;
};

/// `Config` has Element, kChannels, kTapsDown, kTapsAcross, kFilters, kWarpgroups and kConstantB.
/// The functors are those of matmul, with a tap for each step.
template <class Config, class Index, class A, class B, class Epilogue>
INGOT_INLINE void halo_convolution(const ImageSizes<Index>& sizes, const A& a, const B& b,
                                   const Epilogue& epilogue) {
  using T = typename Config::Element;
  constexpr int kSide = 8;  // One product has a square of this side, and a patch has two squares.
  constexpr int kHaloWidth = 2 * kSide + Config::kTapsAcross - 1;
  constexpr int kTaps = Config::kTapsDown * Config::kTapsAcross;
  constexpr int kTiles = (Config::kFilters + kRunGroup - 1) / kRunGroup * 4;
  using Halo =
      ByPieces<(kSide + Config::kTapsDown - 1) * kHaloWidth, Config::kChannels * sizeof(T)>;
  using Weights = ByPieces<8 * kTiles, kTaps * Config::kChannels * sizeof(T)>;

  const unsigned group = warpgroup_index();
  const unsigned halo = Weights::kBytes + group * Halo::kBytes;
  const Index across = (sizes.width + 2 * kSide - 1) / (2 * kSide);
  const Index down = (sizes.height + kSide - 1) / kSide;
  const Index patches = sizes.images * down * across;
  const Index stride = sizes.blocks * Config::kWarpgroups;
  const auto top_of = [&](Index patch) { return modulo(quotient(patch, across), down) * kSide; };
  const auto left_of = [&](Index patch) { return modulo(patch, across) * 2 * kSide; };
  const auto row_of = [&](Index patch, Index y, Index x) {
    return (quotient(patch, across * down) * sizes.height + y) * sizes.width + x;
  };

  // A pixel is the first tap of the result at its place, or past the last result, a later tap of
  // that.
  const auto fetch_halo = [&](Index patch) {
    if (patch >= patches) return;
    Halo::template copy<128, 4>(halo, [&](unsigned pixel, int piece) {
      const Index y = top_of(patch) + pixel / kHaloWidth;
      const Index x = left_of(patch) + pixel % kHaloWidth;
      const Index result_y = least(y, sizes.height - 1);
      const Index result_x = least(x, sizes.width - 1);
      const Index tap = least(y - result_y, Config::kTapsDown - 1) * Config::kTapsAcross +
                        least(x - result_x, Config::kTapsAcross - 1);
      return a(0, row_of(patch, result_y, result_x), tap, piece);
    });
    commit_copies();
  };

  if constexpr (!Config::kConstantB) wait_for_inputs();
  Weights::template copy<128 * Config::kWarpgroups, 1>(0, [&](int slot, int piece) {
    return b(0, 0, least(column_in_slot(slot), Config::kFilters - 1), piece / Halo::kPieces,
             piece % Halo::kPieces);
  });
  commit_copies();
  if constexpr (Config::kConstantB) wait_for_inputs();
  Index patch = group * sizes.blocks + block_index();
  fetch_halo(patch);
  wait_for_copies<0>();
  publish_to_warpgroups();
  sync_block();

  const uint64 pixels = describe_blocks(halo, Halo::kPitch, kHaloWidth * 16);
  const uint64 weights = describe_blocks(0, Weights::kPitch, 128);
#pragma unroll 1
  for (; patch < patches; patch += stride) {
    Float4 sums[2][kTiles] = {};
    pin(sums[0]);
    pin(sums[1]);
    // Unrolled, its descriptors would all be worked out ahead, and fill the registers.
#pragma unroll 1
    for (int tap = 0; tap < kTaps; ++tap) {
      const unsigned pixel =
          quotient(tap, Config::kTapsAcross) * kHaloWidth + modulo(tap, Config::kTapsAcross);
      const uint64 x = pixels + pixel;
      const uint64 w = weights + tap * (Weights::offset(0, Halo::kPieces) / 16);
      begin_products();
#pragma unroll
      for (int piece = 0; piece < Halo::kPieces; piece += 2) {
#pragma unroll
        for (int square = 0; square < 2; ++square) {
          warpgroup_mma<T>(sums[square], x + Halo::offset(square * kSide, piece) / 16,
                           w + Weights::offset(0, piece) / 16);
        }
      }
      commit_products();
    }
    wait_for_products<0>();
    pin(sums[0]);
    pin(sums[1]);
    sync_warpgroup();
    fetch_halo(patch + stride);

    // Runs go down a warp's two rows of pixels, then across the squares, then through the filters.
    const auto begin_run = [&](int run) {
      const Index y = top_of(patch) + thread_index() / 32 % 4 * 2 + run % 2;
      const Index x = left_of(patch) + run / 2 % 2 * kSide + lane_row();
      const int column = run / 4 * kRunGroup + lane_run() * kRun;
      const bool is_inside = y < sizes.height && x < sizes.width && column < Config::kFilters;
      return epilogue(0, row_of(patch, least(y, sizes.height - 1), least(x, sizes.width - 1)),
                      least(column, Config::kFilters - 1) / kRun, is_inside);
    };
    const auto sums_of_run = [&](int run) {
      Vector<float, kRun> values;
#pragma unroll
      for (int i = 0; i < kRun; ++i)
        values.at[i] = in_run(sums[run / 2 % 2] + run / 4 * 4, run % 2, i);
      return values;
    };
    finish_in_batches<0, kTiles, 4>(begin_run, sums_of_run);
    wait_for_copies<0>();
    publish_to_warpgroups();
    sync_warpgroup();
  }
}

}  // namespace ingot
