// A matrix product, or a convolution as one. A feed fills a ring of stages in shared memory, and a
// main loop multiplies them.
#pragma once

#include "copies.cuh"
#include "matmul_results.cuh"

namespace ingot {

/// `Source` has `fetch_a` and `fetch_b`, which are as begin_copies for one step; `commit`, which
/// ends a stage's copies; and `await`, which waits for all but the last few stages.
template <class Tile, class Source>
struct Feed : Source {
  /// Gives a function of the stage, as begin_copies does.
  INGOT_INLINE auto fetch(int step, bool is_wanted) const {
    const auto fill_b = this->fetch_b(step, is_wanted);
    const auto fill_a = this->fetch_a(step, is_wanted);
    return [=](unsigned stage) {
      // Expanding B first frees its registers, but A cannot wait for nibbles to become bytes.
      constexpr bool kAGoesFirst = sizeof(typename Tile::Element) == 1 && Tile::kPiecesOfB > 1;
      if constexpr (kAGoesFirst) fill_a(stage);
      fill_b(stage);
      if constexpr (!kAGoesFirst) fill_a(stage);
      Source::commit();
    };
  }
};

/// The first `Loop::kStepsAhead` stages are on their way when the loop starts.
template <class Config, template <class> class MainLoop, template <class...> class Source,
          class Index, class Epilogue, class... Operands>
INGOT_INLINE void matmul(const MatmulSizes<Index>& sizes, const Scratch& scratch,
                         const Epilogue& epilogue, const Operands&... operands) {
  using Tile = MatmulTile<Config>;
  using Loop = MainLoop<Tile>;
  const auto job = place_job<Tile>(scratch.block, sizes);
  const Feed<Tile, Source<Tile, Index, Operands...>> feed{{job, sizes, operands...}};

  constexpr bool kIsEarly = INGOT_HAS_PDL && Tile::kConstantB;
  if constexpr (kIsEarly) {
#pragma unroll 1
    for (int step = 0; step < least(Loop::kStepsAhead, job.steps); ++step)
      feed.fetch_b(step, true)(step * Tile::kStageBytes);
  }
  wait_for_inputs();
#pragma unroll 1
  for (int step = 0; step < Loop::kStepsAhead; ++step) {
    if (step < job.steps) feed.fetch_a(step, true)(step * Tile::kStageBytes);
    if (step < job.steps && !kIsEarly) feed.fetch_b(step, true)(step * Tile::kStageBytes);
    feed.commit();
  }

  typename Tile::Sums sums = {};
  finish_job<Tile>(job, sizes, scratch, sums, epilogue, [&] { Loop::run(sums, job.steps, feed); });
}

}  // namespace ingot
