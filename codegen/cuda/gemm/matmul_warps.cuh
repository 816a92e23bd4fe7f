// The main loop of a matrix product in which each warp reads its operands into registers.
#pragma once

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

/// Reads each slice while the one before it is multiplied. So a stage is free as soon as its last
/// slice has been read, and all the stages can be in flight.
template <class Tile, class Slice, class Feed>
class Steps {
 public:
  INGOT_INLINE Steps(int count, const Feed& feed) : count_(count), feed_(feed) {
    meet_for<Tile::kStages - 1>(0);
    next_.load(0, Own::piece(0));
  }

  template <class Sums>
  INGOT_INLINE void take(int step, Sums& sums) {
    const auto refill = feed_.fetch(step + Tile::kStages, step + Tile::kStages < count_);
#pragma unroll
    for (int slice = 1; slice < Own::kCount; ++slice) advance(slice).multiply(sums);
    const unsigned spent = stage_;
    stage_ = Tile::stage_after(stage_);
    meet_for<Tile::kStages - 2>(step + 1);
    advance(0).multiply(sums);
    refill(spent);
  }

 private:
  using Own = OwnSlices<Tile, Slice>;

  template <int kPending>
  INGOT_INLINE void meet_for(int step) const {
    feed_.template await<kPending>(stage_, step, step < count_);
    sync_block();
  }

  /// Gives the one that was read before.
  INGOT_INLINE Slice advance(int slice) {
    const Slice current = next_;
    next_.load(stage_, Own::piece(slice));
    return current;
  }

  int count_;
  const Feed& feed_;
  unsigned stage_ = 0;
  Slice next_;
};

template <class Tile, class Slice>
struct WarpLoop {
  static constexpr int kStepsAhead = Tile::kStages;

  template <class Feed>
  static INGOT_INLINE void run(typename Tile::Sums& sums, int count, const Feed& feed) {
    Steps<Tile, Slice, Feed> steps(count, feed);
#pragma unroll 1
    for (int step = 0; step < count; ++step) steps.take(step, sums);
  }
};

template <class Tile>
using TensorCoreLoop = WarpLoop<Tile, TensorCoreSlice<Tile>>;
template <class Tile>
using ScaledLoop = WarpLoop<Tile, ScaledSlice<Tile>>;
template <class Tile>
using ScalarLoop = WarpLoop<Tile, ScalarSlice<Tile>>;

/// See half_sums.cuh. The second try is rare, and so it is short rather than quick.
template <class Tile>
struct HalfSumLoop {
  static constexpr int kStepsAhead = Tile::kStages;

  template <class Feed>
  static INGOT_INLINE void run(typename Tile::Sums& sums, int count, const Feed& feed) {
    using Own = OwnSlices<Tile, TensorCoreSlice<Tile>>;
    constexpr int kTiles = Tile::kTilesM * Tile::kTilesN;
    Steps<Tile, TensorCoreSlice<Tile>, Feed> steps(count, feed);
    if (sum_steps<true, Own::kCount>(sums, count,
                                     [&](int step, auto& run) { steps.take(step, run); }))
      return;
#pragma unroll
    for (int i = 0; i < kTiles; ++i) sums[i / Tile::kTilesN][i % Tile::kTilesN] = {};
#pragma unroll 1
    for (int step = 0; step < count; ++step) {
      const unsigned stage = modulo(count + step, Tile::kStages) * Tile::kStageBytes;
      feed.fetch(step, true)(stage);
      feed.template await<0>(stage, count + step, true);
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
