// A convolution by patches, with mma.sync. A block has one patch and some of the filters, whose
// weights pass through a pipeline a tap at a time. Each warp has a few rows of the patch.
#pragma once

#include "half_sums.cuh"
#include "patches.cuh"

namespace ingot {

/// pixels(row, slice) and weights(pair of tiles, slice) load the operands of one tap.
template <class T, int kSlices, int kRows, int kTiles, class Pixels, class Weights>
INGOT_INLINE void multiply_tap(Float4 (&sums)[kRows][kTiles], const Pixels& pixels,
                               const Weights& weights) {
#pragma unroll
  for (int slice = 0; slice < kSlices; ++slice) {
    Words<4> w[kTiles / 2];
#pragma unroll
    for (int j = 0; j < kTiles / 2; ++j) w[j] = weights(j, slice);
#pragma unroll
    for (int i = 0; i < kRows; ++i) multiply_row<T>(sums[i], pixels(i, slice), w);
  }
}

/// The same, with the tap as one run of float16 sums.
template <int kSlices, int kRows, int kTiles, class Pixels, class Weights>
INGOT_INLINE void multiply_tap_in_half(Float4 (&sums)[kRows][kTiles], const Pixels& pixels,
                                       const Weights& weights) {
  Words<4> w[kSlices][kTiles / 2];
#pragma unroll
  for (int j = 0; j < kSlices * kTiles / 2; ++j)
    w[j / (kTiles / 2)][j % (kTiles / 2)] = weights(j % (kTiles / 2), j / (kTiles / 2));
#pragma unroll
  for (int i = 0; i < kRows; ++i) {
    HalfTile run[kTiles] = {};
#pragma unroll
    for (int slice = 0; slice < kSlices; ++slice)
      multiply_row<half>(run, pixels(i, slice), w[slice]);
    add_run(sums[i], run);
  }
}

/// `Config` also has kColumns, the block's filters; kWarps, kStages and kHalfSums.
template <class Config, class Index, class A, class B, class Epilogue>
INGOT_INLINE void convolve_by_warps(const ImageSizes<Index>& sizes, unsigned block, const A& a,
                                    const B& b, const Epilogue& epilogue) {
  using T = typename Config::Element;
  using Patch = Patch<Config, Index>;
  using Halo = typename Patch::Halo;
  using Weights = SharedRows<Config::kColumns, Patch::kChunkBytes, Config::kByPieces>;
  constexpr int kThreads = 32 * Config::kWarps;
  constexpr int kRows = Config::kPatchHeight / Config::kWarps;
  constexpr int kTiles = Config::kColumns / 8;
  constexpr int kSteps = Config::kChunks * Patch::kTaps;
  constexpr int kAhead = Config::kStages - 1;
  constexpr unsigned kShares = (Config::kFilters + Config::kColumns - 1) / Config::kColumns;

  const Patch patch(sizes, block / kShares);
  const int first_column = block % kShares * Config::kColumns;
  const int first_row = thread_index() / 32 * kRows;
  const auto weights_at = [](int step) {
    return Halo::kBytes + modulo(step, Config::kStages) * Weights::kBytes;
  };
  const auto fetch_weights = [&](int step) {
    const int near = least(step, kSteps - 1);
    const int its_step =
        modulo(near, Patch::kTaps) * Config::kChunks + quotient(near, Patch::kTaps);
    return Weights::template begin_copy<kThreads>(
        [&, its_step](int slot, int piece) {
          return b(
              0, 0,
              clamp_to<Config::kColumns>(first_column + column_in_slot(slot), Config::kFilters),
              its_step, piece);
        },
        step < kSteps);
  };

  Float4 sums[kRows][kTiles];
  const auto take_step = [&](int step, int tap, bool sums_in_half) {
    const unsigned x =
        Halo::offset(first_row * Patch::kHaloWidth + Patch::offset_of(tap) + first_operand_row(),
                     first_operand_piece());
    const unsigned w =
        weights_at(step) + Weights::offset(second_operand_row(), second_operand_piece());
    const auto pixels = [&](int i, int slice) {
      return load_operand<T>(x + Halo::offset(i * Patch::kHaloWidth, 2 * slice));
    };
    const auto weights = [&](int j, int slice) {
      return load_operand<T>(w + Weights::offset(16 * j, 2 * slice));
    };
    const auto refill = fetch_weights(step + kAhead);
    refill(weights_at(step + kAhead), {0, 2});
    if (sums_in_half) {
      multiply_tap_in_half<Halo::kPieces / 2>(sums, pixels, weights);
    } else {
      multiply_tap<T, Halo::kPieces / 2>(sums, pixels, weights);
    }
    refill(weights_at(step + kAhead), {1, 2});
    commit_copies();
  };

  if constexpr (!Config::kConstantB) wait_for_inputs();
  until_sums_hold<Config::kHalfSums>([&](bool sums_in_half) {
#pragma unroll 1
    for (int step = 0; step < kAhead; ++step) {
      fetch_weights(step)(weights_at(step), {});
      commit_copies();
    }
    if constexpr (Config::kConstantB) wait_for_inputs();
#pragma unroll
    for (int i = 0; i < kRows * kTiles; ++i) sums[i / kTiles][i % kTiles] = {};
#pragma unroll 1
    for (int step = 0; step < kSteps; ++step) {
      const int tap = modulo(step, Patch::kTaps);
      if (tap == 0) {
        if (step > 0) sync_block();
        patch.template fetch<kThreads>(0, quotient(step, Patch::kTaps), a);
        commit_copies();
        wait_for_copies<0>();
      }
      wait_for_copies<kAhead - 1>();
      sync_block();
      take_step(step, tap, sums_in_half);
    }
    return sums_in_half && block_any(has_overflowed<kRows * kTiles>(sums[0]));
  });

  // Runs go across a row of pixels, then down, then through the filters.
  const auto begin_run = [&](int run) {
    return patch.begin_run(first_row + run / 2 % kRows, run % 2 * 8 + lane_row(),
                           first_column + run / (2 * kRows) * kRunGroup + lane_run() * kRun,
                           epilogue);
  };
  const auto sums_of_run = [&](int run) {
    return run_of<kRun>(sums[run / 2 % kRows] + run / (2 * kRows) * 4, run % 2);
  };
  finish_in_batches<0, kRows * kTiles / 2, 4>(begin_run, sums_of_run);
}

}  // namespace ingot
