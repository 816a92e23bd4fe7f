// A matrix product, or a convolution as one: the functors say where each piece of an operand is.
#pragma once

#include "matmul_results.cuh"

namespace ingot {

/// a(batch, row, step, piece) and b(batch, part, column, step, piece) give a Piece. For packed
/// weights, b gives what MatmulTile::expand_rows wants instead.
///
/// A main loop calls `fetch(step)`, and then what that gives, with a stage that is free.
template <class Config, template <class> class MainLoop, class Index, class A, class B,
          class Epilogue>
INGOT_INLINE void matmul(const MatmulSizes<Index>& sizes, const Scratch& scratch, const A& a,
                         const B& b, const Epilogue& epilogue) {
  using Tile = MatmulTile<Config>;
  using Loop = MainLoop<Tile>;
  const auto job = place_job<Tile>(scratch.block, sizes);
  const int steps = job.steps;

  const auto fetch_a = [&](int step, unsigned stage) {
    Tile::template copy_rows<Tile::kRows>(stage, [&](int row, int piece) {
      return a(job.batch, clamp_to<Tile::kRows>(job.row + row, sizes.rows), job.first_step + step,
               piece);
    });
  };
  const auto fetch_b = [&](int step) {
    const auto source = [&, step](unsigned slot, int piece) {
      const unsigned group = slot / kRunGroup;  // The parts' groups alternate.
      const int column = group / Tile::kParts * kRunGroup + column_in_slot(slot % kRunGroup);
      return b(job.batch, group % Tile::kParts,
               clamp_to<Tile::kWidth>(job.column + column, sizes.columns), job.first_step + step,
               piece);
    };
    if constexpr (kIsSame<decltype(source(0, 0)), Piece>) {
      return [=](unsigned start) { Tile::template copy_rows<Tile::kColumns>(start, source); };
    } else {
      return Tile::template expand_rows<Tile::kColumns>(source);
    }
  };
  constexpr unsigned kRowsOfB = Tile::kRows * Tile::kStepBytes;
  constexpr bool kLoadsEarly = !kIsSame<decltype(b(0, 0, 0, 0, 0)), Piece>;
  const auto fetch = [&](int step) {
    // Loads for a step past the last read the first, and go unused.
    const auto finish_b = fetch_b(kLoadsEarly && step >= steps ? -job.first_step : step);
    return [&, step, finish_b](unsigned stage) {
      if (step < steps) {
        fetch_a(step, stage);
        finish_b(stage + kRowsOfB);
      }
      commit_copies();
    };
  };

  if constexpr (Tile::kConstantB) {
#pragma unroll 1
    for (int step = 0; step < least(Loop::kStepsAhead, steps); ++step) {
      fetch_b(step)(step * Tile::kStageBytes + kRowsOfB);
    }
  }
  wait_for_inputs();
#pragma unroll 1
  for (int step = 0; step < Loop::kStepsAhead; ++step) {
    if (step < steps) fetch_a(step, step * Tile::kStageBytes);
    if (step < steps && !Tile::kConstantB) fetch_b(step)(step * Tile::kStageBytes + kRowsOfB);
    commit_copies();
  }

  typename Tile::Sums sums = {};
  finish_job<Tile>(job, sizes, scratch, sums, epilogue, [&] { Loop::run(sums, steps, fetch); });
}

}  // namespace ingot
