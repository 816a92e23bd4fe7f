// A matrix product, or a convolution as one: the functors say where each piece of an operand is.
#pragma once

#include "matmul_tile.cuh"
#include "split.cuh"

namespace ingot {

template <class Index>
struct MatmulSizes {
  Index rows;
  Index columns;  ///< Of each part.
  int steps;
};

template <class Index>
struct TilePlace {
  Index batch;
  Index row;
  Index column;
};

/// Tiles are taken in bands a few rows high, so that those that run together share operands in L2.
template <int kRows, int kColumns, class Index>
INGOT_INLINE TilePlace<Index> place_tile(unsigned tile, const MatmulSizes<Index>& sizes) {
  constexpr unsigned kBand = 8;
  const unsigned down = (sizes.rows + kRows - 1) / kRows;
  const unsigned across = (sizes.columns + kColumns - 1) / kColumns;
  const unsigned index = tile % (down * across);
  const unsigned top = index / (kBand * across) * kBand;
  const unsigned height = down % kBand == 0 ? kBand : least(kBand, down - top);
  const unsigned in_band = index - top * across;
  return {static_cast<Index>(tile / (down * across)),
          static_cast<Index>(top + in_band % height) * kRows,
          static_cast<Index>(in_band / height) * kColumns};
}

INGOT_INLINE void add_to(Float4& sum, const Float4& more) {
#pragma unroll
  for (int i = 0; i < 4; ++i) sum.at[i] += more.at[i];
}

/// Adds into the owners' sums those of the warps that took other slices of K.
template <class Tile, int kCount>
INGOT_INLINE void join_warps(Float4* sums) {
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
    for (int i = 0; i < kCount; ++i) add_to(sums[i], read_shared<Float4>(slot(other, i)));
  }
}

/// Gives true in the one block that then has the whole sums.
template <class Tile, int kCount>
INGOT_INLINE bool join_splits(Float4* sums, const Scratch& scratch) {
  const SplitTile<Tile::kSplits, Tile::kOwners, kCount> tile(scratch,
                                                             block_index() / Tile::kSplits);
  if (Tile::warp_k() == 0) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) tile.put(block_index() % Tile::kSplits, i, sums[i]);
  }
  if (!tile.arrives_last() || Tile::warp_k() != 0) return false;
#pragma unroll
  for (int i = 0; i < kCount; ++i) sums[i] = tile.get(0, i);
  constexpr int kSplitsAtOnce = most(24 / kCount, 1);
#pragma unroll kSplitsAtOnce
  for (int split = 1; split < Tile::kSplits; ++split) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) add_to(sums[i], tile.get(split, i));
  }
  return true;
}

/// a(batch, row, step, piece) and b(batch, part, column, step, piece) give a Piece.
/// epilogue(batch, row, run, is_inside) is as finish_runs describes.
template <class Config, template <class> class MainLoop, class Index, class A, class B,
          class Epilogue>
INGOT_INLINE void matmul(const MatmulSizes<Index>& sizes, const Scratch& scratch, const A& a,
                         const B& b, const Epilogue& epilogue) {
  using Tile = MatmulTile<Config>;
  using Loop = MainLoop<Tile>;
  constexpr int kParts = Tile::kParts;
  constexpr int kWidth = Tile::kColumns / kParts;
  const auto place = place_tile<Tile::kRows, kWidth>(block_index() / Tile::kSplits, sizes);
  const int split = block_index() % Tile::kSplits;
  const int first_step = quotient(split * sizes.steps, Tile::kSplits);
  const int steps = quotient((split + 1) * sizes.steps, Tile::kSplits) - first_step;

  // Rows and columns past the edge repeat the last, so that no load needs a test for them.
  const auto clamp_row = [&](Index row) {
    return sizes.rows % Tile::kRows == 0 ? row : least(row, sizes.rows - 1);
  };
  const auto clamp_column = [&](Index column) {
    return sizes.columns % kWidth == 0 ? column : least(column, sizes.columns - 1);
  };
  const auto fetch_a = [&](int step, unsigned stage) {
    Tile::template copy_rows<Tile::kRows>(stage, [&](int row, int piece) {
      return a(place.batch, clamp_row(place.row + row), first_step + step, piece);
    });
  };
  const auto fetch_b = [&](int step, unsigned stage) {
    const unsigned start = stage + Tile::kRows * Tile::kStepBytes;
    Tile::template copy_rows<Tile::kColumns>(start, [&](unsigned slot, int piece) {
      const unsigned group = slot / kRunGroup;  // The parts' groups alternate.
      const int column = group / kParts * kRunGroup + column_in_slot(slot % kRunGroup);
      return b(place.batch, group % kParts, clamp_column(place.column + column), first_step + step,
               piece);
    });
  };
  const auto fetch = [&](int step, unsigned stage) {
    if (step < steps) {
      fetch_a(step, stage);
      fetch_b(step, stage);
    }
    commit_copies();
  };

  if constexpr (Tile::kConstantB) {
#pragma unroll 1
    for (int step = 0; step < least(Loop::kStepsAhead, steps); ++step) {
      fetch_b(step, step * Tile::kStageBytes);
    }
  }
  wait_for_inputs();
#pragma unroll 1
  for (int step = 0; step < Loop::kStepsAhead; ++step) {
    if (step < steps) fetch_a(step, step * Tile::kStageBytes);
    if (step < steps && !Tile::kConstantB) fetch_b(step, step * Tile::kStageBytes);
    commit_copies();
  }

  typename Tile::Sums sums = {};
  const auto accumulate = [&] {
    constexpr int kCount = Tile::kTilesM * Tile::kTilesN;
    Loop::run(sums, steps, fetch);
    if constexpr (Tile::kWarpsK > 1) join_warps<Tile, kCount>(sums[0]);
    if constexpr (Tile::kSplits > 1) return join_splits<Tile, kCount>(sums[0], scratch);
    return Tile::warp_k() == 0;
  };

  constexpr int kRunsDown = 2 * Tile::kTilesM;
  constexpr int kRuns = kRunsDown * Tile::kTilesN / (4 * kParts);
  const auto begin_run = [&](int run) {
    const Index row = place.row + Tile::warp_row() + run % kRunsDown * 8 + lane_row();
    const Index column = place.column + Tile::warp_column() / kParts + run / kRunsDown * kRunGroup +
                         lane_run() * kRun;
    const bool is_inside = clamp_row(row) == row && clamp_column(column) == column;
    return epilogue(place.batch, clamp_row(row), quotient(clamp_column(column), kRun), is_inside);
  };
  const auto sums_of_run = [&](int run) {
    const Float4* tiles = sums[run % kRunsDown / 2] + run / kRunsDown * 4 * kParts;
    Vector<float, kParts * kRun> values;
#pragma unroll
    for (int i = 0; i < kParts * kRun; ++i) values.at[i] = in_run(tiles, run % 2, i);
    return values;
  };
  if constexpr (kRuns <= Tile::kRunsAtOnce) {
    finish_runs<0, kRuns>(begin_run, sums_of_run, accumulate);
  } else if (accumulate()) {
    finish_in_batches<0, kRuns, Tile::kRunsAtOnce>(begin_run, sums_of_run);
  }
}

}  // namespace ingot
