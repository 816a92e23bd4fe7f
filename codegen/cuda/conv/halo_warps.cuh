// A convolution by patches, with mma.sync. A block has one patch and some of the filters, whose
// weights pass through a pipeline a tap at a time. Each warp has a few rows of the patch.
#pragma once

#include "half_sums.cuh"
#include "patches.cuh"

namespace ingot {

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
          return read_within<Config::kColumns>(
              first_column + column_in_slot(slot), Config::kFilters,
              [&](int column) { return b(0, 0, column, its_step, piece); });
        },
        step < kSteps);
  };

  const auto take_step = [&](int step, auto& sums) {
    const int tap = modulo(step, Patch::kTaps);
    if (tap == 0) {
      if (step > 0) sync_block();
      patch.template fetch<kThreads>(0, quotient(step, Patch::kTaps), a);
      commit_copies();
      wait_for_copies<0>();
    }
    const auto refill = fetch_weights(step + kAhead);
    wait_for_copies<kAhead - 1>();
    sync_block();
    const unsigned pixels =
        Halo::offset(first_row * Patch::kHaloWidth + Patch::offset_of(tap) + first_operand_row(),
                     first_operand_piece());
    const unsigned weights =
        weights_at(step) + Weights::offset(second_operand_row(), second_operand_piece());
#pragma unroll
    for (int piece = 0; piece < Halo::kPieces; piece += 2) {
      Words<4> w[kTiles / 2];
#pragma unroll
      for (int j = 0; j < kTiles / 2; ++j)
        w[j] = load_operand<T>(weights + Weights::offset(16 * j, piece));
#pragma unroll
      for (int i = 0; i < kRows; ++i)
        multiply_row<T>(sums[i],
                        load_operand<T>(pixels + Halo::offset(i * Patch::kHaloWidth, piece)), w);
      if (piece == (kIsAsync<decltype(b(0, 0, 0, 0, 0))> ? 0 : Halo::kPieces - 2))
        refill(weights_at(step + kAhead));
    }
    commit_copies();
  };

  Float4 sums[kRows][kTiles];
  if constexpr (!Config::kConstantB) wait_for_inputs();
  with_sums_that_hold<Config::kHalfSums>([&](auto in_half) {
#pragma unroll 1
    for (int step = 0; step < kAhead; ++step) {
      fetch_weights(step)(weights_at(step));
      commit_copies();
    }
    if constexpr (Config::kConstantB) wait_for_inputs();
#pragma unroll
    for (int i = 0; i < kRows * kTiles; ++i) sums[i / kTiles][i % kTiles] = {};
    return sum_steps<decltype(in_half)::kValue, Halo::kPieces / 2>(sums, kSteps, take_step);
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
