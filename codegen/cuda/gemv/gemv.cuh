// GEMV: a product of a few rows. Sixteen columns of B are the tensor cores' first operand and eight
// rows of A their second, and both go straight to registers.
//
// The order along K does not matter so long as the operands agree on it. So a lane takes adjacent
// pieces of two columns and of one row, and four lanes make a step. The warps share the steps.
#pragma once

#include "fragments.cuh"

namespace ingot {

struct SharedPiece {
  unsigned offset;
  bool is_valid;
};

INGOT_INLINE Words<4> load_piece(SharedPiece piece) {
  return piece.is_valid ? read_shared<Words<4>>(piece.offset) : Words<4>{};
}

/// An `a` of one row of `kPieces`, which the prologue leaves in shared memory.
template <unsigned kOffset, int kPieces, int kPiecesInStep>
struct SharedRow {
  INGOT_INLINE SharedPiece operator()(int /*batch*/, int /*row*/, int step, int piece) const {
    const int place = step * kPiecesInStep + piece;
    return {kOffset + place * 16U, place < kPieces};
  }
};

template <class Index>
struct GemvTile {
  Index top, left, batch;
};

/// `Config` has:
///   Element
///   kPieces                  that a lane has of a column in each step
///   kRows                    of a tile: 8, or 16, which share the work of expanding B
///   kWarps                   at least half as many
///   kStepsAtOnce             adjacent ones, that a warp loads before it multiplies: a round
///   kParts, kConstantB       as for MatmulTile. With two parts, each has eight of the columns
///   kBlocks                  that take the tiles in turn; or zero, if each tile has its own
///
/// `a` and `epilogue` are as for `matmul`, with runs of one. `b` starts to load kPieces, and gives
/// a function that gives their words. A is ready once `prologue` has run.
template <class Config, class Index, class A, class B, class Prologue, class Epilogue>
INGOT_INLINE void gemv(unsigned block, Index rows, Index columns, Index rounds, unsigned tiles,
                       const A& a, const B& b, const Prologue& prologue, const Epilogue& epilogue) {
  constexpr int kRows = Config::kRows;
  constexpr int kWidth = 16 / Config::kParts;
  const int warp = thread_index() / 32;
  using Tile = GemvTile<Index>;
  const auto tile_at = [&](unsigned place) {
    const unsigned down = (rows + kRows - 1) / kRows;
    const unsigned across = (columns + kWidth - 1) / kWidth;
    return Tile{Index(place % down * kRows), Index(place / down % across * kWidth),
                Index(place / down / across)};
  };

  Vector<Float4, kRows / 8> sums = {};
  const auto run_round = [&](const Tile& tile, Index round, const auto& meanwhile) {
    const auto step_of = [&](int i) {
      return (round * Config::kWarps + warp) * Config::kStepsAtOnce + i;
    };
    const auto load_columns = [&](int i) {
      const auto load = [&](int place) {
        const Index column = clamp_to<kWidth>(tile.left + place % kWidth + lane_row(), columns);
        return b(tile.batch, place / kWidth, column, step_of(i), lane_run());
      };
      return [&, upper = load(0), lower = load(8)](const auto& rows_of_a) {
        const auto first = upper();
        const auto second = lower();
#pragma unroll
        for (int word = 0; word < 4 * Config::kPieces; word += 2) {
#pragma unroll
          for (int eighth = 0; eighth < kRows / 8; ++eighth) {
            const Words<4>& row = rows_of_a.at[eighth].at[word / 4];
            mma<typename Config::Element>(
                sums.at[eighth],
                {first.at[word], second.at[word], first.at[word + 1], second.at[word + 1]},
                row.at[word % 4], row.at[word % 4 + 1]);
          }
        }
      };
    };
    const auto load_rows = [&](int i) {
      Vector<Vector<Words<4>, Config::kPieces>, kRows / 8> rows_of_a;
#pragma unroll
      for (int j = 0; j < kRows / 8 * Config::kPieces; ++j) {
        const Index row = tile.top + j / Config::kPieces * 8 + lane_row();
        auto own = a(tile.batch, clamp_to<kRows>(row, rows), step_of(i),
                     lane_run() * Config::kPieces + j % Config::kPieces);
        own.is_valid = own.is_valid && row < rows;
        rows_of_a.at[j / Config::kPieces].at[j % Config::kPieces] = load_piece(own);
      }
      return rows_of_a;
    };
    finish_runs<Config::kStepsAtOnce>(load_columns, load_rows, [&] {
      meanwhile();
      return true;
    });
  };

  // The warps meet in two places by turns, so a tile takes one barrier.
  int turn = 0;
  const auto slot = [&](int of_warp, int row, int place) -> unsigned {
    return (((turn * Config::kWarps + of_warp) * kRows + row) * 16 + place) * sizeof(float);
  };
  const auto run_other_rounds = [&](const Tile& tile) {
#pragma unroll 1
    for (Index round = 1; round < rounds; ++round) run_round(tile, round, [] {});
#pragma unroll
    for (int i = 0; i < kRows / 2; ++i)
      write_shared(slot(warp, i / 4 * 8 + 2 * lane_run() + i % 2, lane_row() + i / 2 % 2 * 8),
                   sums.at[i / 4].at[i % 4]);
    sums = {};
  };
  // Each of the first threads finishes one result. This starts its loads, and gives the rest.
  const int own_row = thread_index() / kWidth;
  const int own_column = thread_index() % kWidth;
  const auto begin_results = [&](const Tile& tile) {
    const bool is_inside =
        own_row < kRows && tile.top + own_row < rows && tile.left + own_column < columns;
    return [&, is_inside,
            finish = epilogue(tile.batch, least(tile.top + own_row, rows - 1),
                              least(tile.left + own_column, columns - 1), is_inside)] {
      sync_block();
      if (!is_inside) return;
      Vector<float, Config::kParts> totals = {};
#pragma unroll
      for (int i = 0; i < Config::kWarps * Config::kParts; ++i) {
        const int part = i % Config::kParts;
        totals.at[part] +=
            read_shared<float>(slot(i / Config::kParts, own_row, part * kWidth + own_column));
      }
      finish(totals);
    };
  };

  Tile tile = tile_at(block);
  if constexpr (!Config::kConstantB) wait_for_inputs();
  run_round(tile, 0, prologue);
  if constexpr (Config::kBlocks > 0) {
    // A tile is finished while the next one's weights are on their way.
#pragma unroll 1
    for (unsigned next = block + Config::kBlocks; next < tiles;
         next += Config::kBlocks, turn ^= 1) {
      run_other_rounds(tile);
      const Tile done = tile;
      tile = tile_at(next);
      run_round(tile, 0, [&] { begin_results(done)(); });
    }
  }
  const auto finish = begin_results(tile);
  run_other_rounds(tile);
  finish();
}

}  // namespace ingot
