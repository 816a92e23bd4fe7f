// Which part of a matrix product a block makes, and what it does with the sums.
#pragma once

#include "matmul_tile.cuh"
#include "split_k.cuh"

namespace ingot {

template <class Index>
struct MatmulSizes {
  Index rows;
  Index columns;  ///< Of each part.
  int steps;
  unsigned splits = 1;  ///< So many blocks share the steps.
};

/// Some steps of one tile.
template <class Index>
struct MatmulJob {
  unsigned index;
  Index batch;
  Index row;
  Index column;
  int first_step;
  int steps;
};

/// Tiles are taken in bands a few rows high, so that those that run together share operands in L2.
template <class Tile, class Index>
INGOT_INLINE MatmulJob<Index> place_job(unsigned job, const MatmulSizes<Index>& sizes) {
  constexpr unsigned kBand = Tile::kBand;
  const unsigned down = (sizes.rows + Tile::kRows - 1) / Tile::kRows;
  const unsigned across = (sizes.columns + Tile::kWidth - 1) / Tile::kWidth;
  const unsigned tile = job / sizes.splits % (down * across);
  const unsigned top = tile / (kBand * across) * kBand;
  const unsigned height = down % kBand == 0 ? kBand : least(kBand, down - top);
  const unsigned in_band = tile - top * across;
  const unsigned split = job % sizes.splits;
  const int first_step = split * sizes.steps / sizes.splits;
  return {job,
          static_cast<Index>(job / sizes.splits / (down * across)),
          static_cast<Index>(top + in_band % height) * Tile::kRows,
          static_cast<Index>(in_band / height) * Tile::kWidth,
          first_step,
          static_cast<int>((split + 1) * sizes.steps / sizes.splits) - first_step};
}

template <class Sum>
INGOT_INLINE void add_to(Sum& sum, const Sum& more) {
#pragma unroll
  for (int i = 0; i < 4; ++i) sum.at[i] += more.at[i];
}

/// Adds into the owners' sums those of the warps that took other slices of K.
template <class Tile, int kCount, class Sum>
INGOT_INLINE void join_warps(Sum* sums) {
  const auto slot = [](int warp_k, int i) -> unsigned {
    return (((warp_k - 1) * kCount + i) * Tile::kOwners + thread_index() % Tile::kOwners) * 16;
  };
  sync_block();
  if (Tile::warp_k() != 0) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) write_shared(slot(Tile::warp_k(), i), sums[i]);
  }
  sync_block();
  if (Tile::warp_k() != 0) return;
#pragma unroll
  for (int other = 1; other < Tile::kWarpsK; ++other) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) add_to(sums[i], read_shared<Sum>(slot(other, i)));
  }
}

/// Gives true in the one warp that then has the whole sums.
template <class Tile, int kCount, class Sum>
INGOT_INLINE bool join_splits(Sum* sums, unsigned job, unsigned splits, const Scratch& scratch) {
  const SplitK<Tile::kOwners, kCount> tile(scratch, job / splits, splits);
#pragma unroll
  for (int i = 0; i < kCount; ++i) tile.put(job % splits, i, bit_cast<Float4>(sums[i]));
  if (!tile.arrives_last()) return false;
#pragma unroll
  for (int i = 0; i < kCount; ++i) sums[i] = bit_cast<Sum>(tile.get(0, i));
  constexpr int kVectorsAtOnce = Tile::kThreads < 512 ? 24 : 12;  // As registers allow.
  constexpr int kSplitsAtOnce = most(kVectorsAtOnce / kCount, 1);
#pragma unroll kSplitsAtOnce
  for (unsigned split = 1; split < splits; ++split) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) add_to(sums[i], bit_cast<Sum>(tile.get(split, i)));
  }
  return true;
}

/// Calls `multiply` to make the sums, and finishes them. If registers allow, the epilogue's loads
/// are made first. epilogue(batch, row, run, is_inside) is as finish_runs describes.
template <class Tile, class Index, class Epilogue, class Multiply>
INGOT_INLINE void finish_job(const MatmulJob<Index>& job, const MatmulSizes<Index>& sizes,
                             const Scratch& scratch, typename Tile::Sums& sums,
                             const Epilogue& epilogue, const Multiply& multiply) {
  constexpr int kParts = Tile::kParts;
  const auto accumulate = [&] {
    constexpr int kCount = Tile::kTilesM * Tile::kTilesN;
    multiply();
    if constexpr (Tile::kWarpsK > 1) join_warps<Tile, kCount>(sums[0]);
    if (Tile::warp_k() != 0) return false;
    if constexpr (Tile::kIsSplit)
      return join_splits<Tile, kCount>(sums[0], job.index, sizes.splits, scratch);
    return true;
  };

  constexpr int kRunsDown = 2 * Tile::kTilesM;
  constexpr int kRuns = kRunsDown * Tile::kTilesN / (4 * kParts);
  const Index last_row = edge_of<Tile::kRows>(sizes.rows);
  const Index last_column = edge_of<Tile::kWidth>(sizes.columns);
  const auto begin_run = [&](int run) {
    const Index row = job.row + Tile::row_of_eighth(run % kRunsDown) + lane_row();
    const Index column =
        job.column + Tile::warp_column() / kParts + run / kRunsDown * kRunGroup + lane_run() * kRun;
    const Index near_row = least(row, last_row);
    const Index near_column = least(column, last_column);
    return epilogue(job.batch, near_row, quotient(near_column, kRun),
                    near_row == row && near_column == column);
  };
  const auto sums_of_run = [&](int run) {
    return run_of<kParts * kRun>(sums[run % kRunsDown / 2] + run / kRunsDown * 4 * kParts, run % 2);
  };
  if constexpr (Tile::kLoadsEarly) {
    finish_runs<kRuns>(begin_run, sums_of_run, accumulate);
  } else if (accumulate()) {
    finish_in_batches<kRuns, Tile::kRunsAtOnce>(begin_run, sums_of_run);
  }
}

}  // namespace ingot
