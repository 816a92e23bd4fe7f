// The main loop of a matrix product in which each warp reads its operands into registers.
//
// A step has a few beats. In each, a warp multiplies what it read in the beat before, reads on,
// and starts some of the copies that refill the stage before. The block meets just before the
// last beat, whose reads are from the next stage.
#pragma once

#include "copies.cuh"
#include "half_sums.cuh"
#include "matmul_slices.cuh"

namespace ingot {

/// Those of a step that are this warp's.
template <class Tile, class Slice>
struct OwnSlices {
  static constexpr int kCount = Tile::kPieces / Slice::kPieces / Tile::kWarpsK;
  static INGOT_INLINE int piece(int slice) {
    return (Tile::warp_k() * kCount + slice) * Slice::kPieces;
  }
};

/// A beat is a slice.
template <class Tile, class Slice>
class SlicesInTurn {
  using Own = OwnSlices<Tile, Slice>;

 public:
  static constexpr int kBeats = Own::kCount;

  INGOT_INLINE SlicesInTurn() { next_.load(0, Own::piece(0)); }

  INGOT_INLINE void beat(typename Tile::Sums& sums, unsigned stage, int slice) {
    const Slice current = next_;
    next_.load(stage, Own::piece((slice + 1) % kBeats));
    current.multiply(sums);
  }

 private:
  Slice next_;
};

/// A beat is a row of tiles, through the whole step. So only one row has float16 sums at a time.
template <class Tile>
class RowsInTurn {
  using Slice = TensorCoreSlice<Tile>;
  using Own = OwnSlices<Tile, Slice>;

 public:
  static constexpr int kBeats = Tile::kTilesM;

  INGOT_INLINE RowsInTurn() {
#pragma unroll
    for (int slice = 0; slice < Own::kCount; ++slice) load(0, slice, 0);
  }

  INGOT_INLINE void beat(typename Tile::Sums& sums, unsigned stage, int row) {
    HalfTile run[Tile::kTilesN] = {};
#pragma unroll
    for (int slice = 0; slice < Own::kCount; ++slice) {
      multiply_row<half>(run, a_[slice], b_[slice]);
      load(stage, slice, (row + 1) % kBeats);
    }
    add_run(sums[row], run);
  }

 private:
  INGOT_INLINE void load(unsigned stage, int slice, int row) {
    a_[slice] = Slice::load_rows(stage, Own::piece(slice), row);
    if (row == 0) Slice::load_columns(b_[slice], stage, Own::piece(slice));
  }

  Words<4> a_[Own::kCount];
  Words<4> b_[Own::kCount][Tile::kTilesN / 2];
};

template <class Tile, class Order>
struct WarpLoop {
  static constexpr int kStepsAhead = Tile::kStages;

  template <class Feed>
  static INGOT_INLINE void run(typename Tile::Sums& sums, int steps, const Feed& feed) {
    const auto meet_for = [&](int step, unsigned stage) {
      feed.template await<Tile::kStages - 2>(stage, step, step < steps);
      sync_block();
    };
    meet_for(0, 0);
    Order order;
    unsigned stage = 0;
    unsigned spent = 0;
#pragma unroll 1
    for (int step = 0; step < steps; ++step) {
      // No stage is spent yet in the first step, which only commits the last that was begun.
      const int later = step + Tile::kStages - 1;
      const auto refill = feed.fetch(later, step > 0 && later < steps);
#pragma unroll
      for (int beat = 0; beat < Order::kBeats; ++beat) {
        refill(spent, {beat, Order::kBeats});
        if (beat == Order::kBeats - 1) {
          spent = stage;
          stage = Tile::stage_after(stage);
          meet_for(step + 1, stage);
        }
        order.beat(sums, stage, beat);
      }
    }
  }
};

template <class Tile>
using TensorCoreLoop = WarpLoop<Tile, SlicesInTurn<Tile, TensorCoreSlice<Tile>>>;
template <class Tile>
using ScaledLoop = WarpLoop<Tile, SlicesInTurn<Tile, ScaledSlice<Tile>>>;
template <class Tile>
using ScalarLoop = WarpLoop<Tile, SlicesInTurn<Tile, ScalarSlice<Tile>>>;

/// See half_sums.cuh. The second try is rare, and so it is short rather than quick.
template <class Tile>
struct HalfSumLoop : WarpLoop<Tile, RowsInTurn<Tile>> {
  template <class Feed>
  static INGOT_INLINE void run(typename Tile::Sums& sums, int steps, const Feed& feed) {
    using Own = OwnSlices<Tile, TensorCoreSlice<Tile>>;
    constexpr int kTiles = Tile::kTilesM * Tile::kTilesN;
    WarpLoop<Tile, RowsInTurn<Tile>>::run(sums, steps, feed);
    if (!block_any(has_overflowed<kTiles>(sums[0]))) return;
#pragma unroll
    for (int i = 0; i < kTiles; ++i) sums[i / Tile::kTilesN][i % Tile::kTilesN] = {};
#pragma unroll 1
    for (int step = 0; step < steps; ++step) {
      const unsigned stage = modulo(steps + step, Tile::kStages) * Tile::kStageBytes;
      feed.fetch(step, true)(stage);
      feed.template await<0>(stage, steps + step, true);
      sync_block();
#pragma unroll 1
      for (int i = 0; i < Own::kCount; ++i) {
        TensorCoreSlice<Tile> slice;
        slice.load(stage, Own::piece(i));
        slice.multiply(sums);
      }
    }
  }
};

}  // namespace ingot
