// A convolution by patches, with mma.sync. A block has one patch and some of the filters, whose
// weights pass through a pipeline a few taps at a time. Each warp has a few strips of 16 pixels.
#pragma once

#include "half_sums.cuh"
#include "patches.cuh"

namespace ingot {

/// `Config` also has kGroups, kWarps, kStages, kHalfSums and kTapsInStep. Those taps are whole rows
/// of the filter, or lie within one.
template <class Config, class Index, class A, class B, class Epilogue>
INGOT_INLINE void convolve_by_warps(const ImageSizes<Index>& sizes, unsigned block, const A& a,
                                    const B& b, const Epilogue& epilogue) {
  using T = typename Config::Element;
  using Patch = Patch<Config, Index>;
  using Halo = typename Patch::Halo;
  constexpr int kTapsInStep = Config::kTapsInStep;
  using Weights = SharedRows<kTapsInStep * Config::kColumns, Patch::kChunkBytes, false>;
  constexpr int kThreads = 32 * Config::kWarps;
  constexpr bool kIsLine = Config::kPatchHeight == 1;
  constexpr int kStrips = Config::kPatchHeight * Config::kPatchWidth / 16 / Config::kWarps;
  constexpr int kStripPitch = kIsLine ? 16 : Patch::kHaloWidth;
  constexpr int kTiles = Patch::kTiles;
  constexpr int kStepsInPass = Patch::kTaps / kTapsInStep;
  constexpr int kSteps = Patch::kPasses * kStepsInPass;
  constexpr int kSlices = Halo::kPieces / 2;
  constexpr int kAhead = most(Config::kStages - 1, 1);
  constexpr unsigned kShares = (Config::kFilters + Config::kColumns - 1) / Config::kColumns;

  const Patch patch(sizes, block / kShares / Config::kGroups, block / kShares % Config::kGroups);
  const int first_column = block % kShares * Config::kColumns;
  const int first_strip = thread_index() / 32 * kStrips;
  const auto weights_at = [](int step) {
    return Halo::kBytes + modulo(step, Config::kStages) * Weights::kBytes;
  };
  const auto fetch_weights = [&](int step) {
    const int near = least(step, kSteps - 1);
    return Weights::template begin_copy<kThreads>(
        [&, near](unsigned row, int piece) {
          const int tap = modulo(near, kStepsInPass) * kTapsInStep +
                          (kTapsInStep == 1 ? 0 : row / Config::kColumns);
          return patch.weights(b, first_column, kTapsInStep == 1 ? row : row % Config::kColumns,
                               Patch::step_of(quotient(near, kStepsInPass), tap), piece);
        },
        step < kSteps);
  };

  const auto multiply = [&](auto& sums, unsigned pixels, unsigned weights) {
    Words<4> pairs[(kTiles + 1) / 2];
#pragma unroll
    for (int j = 0; j < kTiles; j += 2) {
      const bool is_lone = j + 1 == kTiles;
      const int row = 8 * j + (is_lone ? second_operand_row() % 8 : second_operand_row());
      pairs[j / 2] =
          load_operand<T>(weights + Weights::offset(row, second_operand_piece()), is_lone);
    }
#pragma unroll
    for (int i = 0; i < kStrips; ++i)
      multiply_row<T>(sums[i], load_operand<T>(pixels + Halo::offset(i * kStripPitch, 0)), pairs);
  };

  const auto take_step = [&](int step, auto& sums) {
    const int first_tap = modulo(step, kStepsInPass) * kTapsInStep;
    if (first_tap == 0) {
      if (step > 0) sync_block();
      patch.template fetch<kThreads>(0, quotient(step, kStepsInPass), a);
      commit_copies();
      wait_for_copies<0>();
    }
    const auto refill = fetch_weights(step + kAhead);
    wait_for_copies<kAhead - 1>();
    sync_block();
    const unsigned pixels =
        Halo::offset(first_strip * kStripPitch + Patch::offset_of(first_tap) + first_operand_row(),
                     first_operand_piece());
#pragma unroll
    for (int i = 0; i < kTapsInStep * kSlices; ++i) {
      const int tap = i / kSlices;
      const int piece = i % kSlices * 2;
      multiply(sums, pixels + Halo::offset(Patch::offset_of(tap), piece),
               weights_at(step) + Weights::offset(tap * Config::kColumns, piece));
      if (i == (kIsAsync<decltype(b(0, 0, 0, 0, 0))> ? 0 : kTapsInStep * kSlices - 1))
        refill(weights_at(step + kAhead));
    }
    commit_copies();
  };

  Float4 sums[kStrips][kTiles];
  if constexpr (!Config::kConstantB) wait_for_inputs();
  with_sums_that_hold<Config::kHalfSums>([&](auto in_half) {
#pragma unroll 1
    for (int step = 0; step < kAhead; ++step) {
      fetch_weights(step)(weights_at(step));
      commit_copies();
    }
    if constexpr (Config::kConstantB) wait_for_inputs();
#pragma unroll
    for (int i = 0; i < kStrips * kTiles; ++i) sums[i / kTiles][i % kTiles] = {};
    return sum_steps<decltype(in_half)::kValue, kTapsInStep * kSlices>(sums, kSteps, take_step);
  });

  // Runs go along a strip, then through the strips, then through the filters.
  const auto begin_run = [&](int run) {
    const int strip = first_strip + run / 2 % kStrips;
    return patch.begin_run(kIsLine ? 0 : strip,
                           (kIsLine ? 16 * strip : 0) + run % 2 * 8 + lane_row(), first_column,
                           run / (2 * kStrips), epilogue);
  };
  const auto sums_of_run = [&](int run) {
    return run_of<Config::kRunLength>(
        sums[run / 2 % kStrips] + run / (2 * kStrips) * Patch::kTilesInRun, run % 2);
  };
  constexpr int kRunsAtOnce = Patch::kTilesInRun < 4 ? 8 : 4;
  finish_in_batches<2 * kStrips * kTiles / Patch::kTilesInRun, kRunsAtOnce>(begin_run, sums_of_run);
}

}  // namespace ingot
