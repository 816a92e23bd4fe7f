// The main loop of a matrix product in which each warp reads its operands into registers.
#pragma once

#include "matmul_tile.cuh"

namespace ingot {

/// A slice of K, multiplied by mma.sync.
template <class Tile>
struct TensorCoreSlice {
  static constexpr int kPieces = 2;

  INGOT_INLINE void load(unsigned stage, int piece) {
    using T = typename Tile::Element;
    constexpr int kTileBytes = Tile::kTilePitch * Tile::kStepBytes;
    constexpr int kPairBytes = 16 * Tile::kStepBytes;
    const unsigned first =
        Tile::offset(Tile::warp_row() + first_operand_row(), piece + first_operand_piece());
    const unsigned second = Tile::offset(Tile::kRows + Tile::warp_column() + second_operand_row(),
                                         piece + second_operand_piece());
#pragma unroll
    for (int i = 0; i < Tile::kTilesM; ++i) a[i] = load_operand<T>(stage + first + i * kTileBytes);
#pragma unroll
    for (int j = 0; j < Tile::kTilesN / 2; ++j)
      b[j] = load_operand<T>(stage + second + j * kPairBytes);
  }

  template <class Sums>
  INGOT_INLINE void multiply(Sums& sums) const {
    multiply_tiles<typename Tile::Element>(sums, a, b);
  }

  Words<4> a[Tile::kTilesM];
  Words<4> b[Tile::kTilesN / 2];
};

/// A slice of K, multiplied exactly, in float32 or int32, into the same layout of sums.
template <class Tile>
struct ScalarSlice {
  static constexpr int kPieces = 1;
  using T = typename Tile::Element;
  static constexpr int kDepth = 16 / sizeof(T);
  using Row = Packed<T, kDepth>;
  using Column = Packed<Either<kIsSame<T, uint8>, int8, T>, kDepth>;

  INGOT_INLINE void load(unsigned stage, int piece) {
    const auto row = [&](int index) {
      return read_shared<typename Row::Storage>(stage + Tile::offset(index, piece));
    };
#pragma unroll
    for (int i = 0; i < 2 * Tile::kTilesM; ++i)
      a[i].bits = row(Tile::row_of_eighth(i) + lane_row());
#pragma unroll
    for (int j = 0; j < 2 * Tile::kTilesN; ++j) {
      b[j].bits = row(Tile::kRows + Tile::warp_column() + j / 2 * 8 + 2 * lane_run() + j % 2);
    }
  }

  INGOT_INLINE void multiply(typename Tile::Sums& sums) const {
#pragma unroll
    for (int k = 0; k < kDepth; ++k) {
#pragma unroll
      for (int i = 0; i < 2 * Tile::kTilesM; ++i) {
#pragma unroll
        for (int j = 0; j < 2 * Tile::kTilesN; ++j) {
          sums[i / 2][j / 2].at[i % 2 * 2 + j % 2] += a[i][k] * b[j][k];
        }
      }
    }
  }

  Row a[2 * Tile::kTilesM];
  Column b[2 * Tile::kTilesN];
};

/// Reads each slice while the one before it is multiplied. So a stage is free as soon as its last
/// slice has been read, and all the stages can be in flight.
template <class Tile, class Slice>
struct WarpLoop {
  static constexpr int kStepsAhead = Tile::kStages;

  template <class Sums, class Fetch>
  static INGOT_INLINE void run(Sums& sums, int steps, const Fetch& fetch) {
    constexpr int kSlices = Tile::kPieces / Slice::kPieces / Tile::kWarpsK;
    const int first_piece = Tile::warp_k() * kSlices * Slice::kPieces;
    wait_for_copies<Tile::kStages - 1>();
    sync_block();
    unsigned stage = 0;
    Slice next;
    next.load(stage, first_piece);
#pragma unroll 1
    for (int step = 0; step < steps; ++step) {
      const auto refill = fetch(step + kStepsAhead);
#pragma unroll
      for (int slice = 1; slice < kSlices; ++slice) {
        const Slice current = next;
        next.load(stage, first_piece + slice * Slice::kPieces);
        current.multiply(sums);
      }
      wait_for_copies<Tile::kStages - 2>();
      sync_block();
      const unsigned spent = stage;
      stage = stage == (Tile::kStages - 1) * Tile::kStageBytes ? 0 : stage + Tile::kStageBytes;
      const Slice last = next;
      next.load(stage, first_piece);
      last.multiply(sums);
      refill(spent);
    }
  }
};

template <class Tile>
using TensorCoreLoop = WarpLoop<Tile, TensorCoreSlice<Tile>>;
template <class Tile>
using ScalarLoop = WarpLoop<Tile, ScalarSlice<Tile>>;

/// Keeps its sums in float16 until the end.
template <class Tile>
struct HalfSumLoop : TensorCoreLoop<Tile> {
  template <class Fetch>
  static INGOT_INLINE void run(typename Tile::Sums& sums, int steps, const Fetch& fetch) {
    Words<2> halves[Tile::kTilesM][Tile::kTilesN] = {};
    TensorCoreLoop<Tile>::run(halves, steps, fetch);
#pragma unroll
    for (int i = 0; i < Tile::kTilesM * Tile::kTilesN; ++i) {
      sums[i / Tile::kTilesN][i % Tile::kTilesN] =
          as_floats(halves[i / Tile::kTilesN][i % Tile::kTilesN]);
    }
  }
};

}  // namespace ingot
