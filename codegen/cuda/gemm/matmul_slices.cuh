// A warp's operands for a slice of K, and the ways to multiply them.
#pragma once

#include "matmul_tile.cuh"

namespace ingot {

/// By mma.sync.
template <class Tile>
struct TensorCoreSlice {
  static constexpr int kPieces = 2;
  using T = typename Tile::Element;

  INGOT_INLINE void load(unsigned stage, int piece) {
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

  /// It goes back and forth, so that each instruction has one operand of the one before.
  template <class Sums>
  INGOT_INLINE void multiply(Sums& sums) const {
#pragma unroll
    for (int j = 0; j < Tile::kTilesN; ++j) {
      const unsigned* words = b[j / 2].at + j % 2 * 2;
#pragma unroll
      for (int turn = 0; turn < Tile::kTilesM; ++turn) {
        const int i = j % 2 == 0 ? turn : Tile::kTilesM - 1 - turn;
        mma<T>(sums[i][j], a[i], words[0], words[1]);
      }
    }
  }

  Words<4> a[Tile::kTilesM];
  Words<4> b[Tile::kTilesN / 2];
};

/// With scales of the type `Config::Scale`. Where there are none they are all 1, since that form
/// multiplies FP8 at twice the rate of the plain one.
template <class Tile>
struct ScaledSlice : TensorCoreSlice<Tile> {
  using Scale = typename Tile::Scale;
  static constexpr bool kHasSigns = kIsSame<Scale, float8_e4m3>;

  INGOT_INLINE void load(unsigned stage, int piece) {
    TensorCoreSlice<Tile>::load(stage, piece);
    const auto scales_of = [&](int row, unsigned& first, unsigned& second) {
      constexpr unsigned kOne = 127;
      if constexpr (Tile::kScaleBytes == 0) return kOne;
      const auto scales =
          read_shared<unsigned>(stage + Tile::offset_of_scales(row + lane_row(), piece / 2));
      return kHasSigns ? move_signs(scales, first, second) : scales;
    };
#pragma unroll
    for (int i = 0; i < Tile::kTilesM; ++i) {
      unsigned* words = this->a[i].at;
      const unsigned upper = scales_of(Tile::row_of_eighth(2 * i), words[0], words[2]);
      const unsigned lower = scales_of(Tile::row_of_eighth(2 * i + 1), words[1], words[3]);
      a_scales[i] = lane_index() % 2 == 0 ? upper : lower;
    }
#pragma unroll
    for (int j = 0; j < Tile::kTilesN; ++j) {
      unsigned* words = this->b[j / 2].at + j % 2 * 2;
      b_scales[j] = scales_of(Tile::kRows + Tile::warp_column() + 8 * j, words[0], words[1]);
    }
  }

  INGOT_INLINE void multiply(typename Tile::Sums& sums) const {
#pragma unroll
    for (int i = 0; i < Tile::kTilesM; ++i) {
#pragma unroll
      for (int j = 0; j < Tile::kTilesN; ++j) {
        const unsigned* words = this->b[j / 2].at + j % 2 * 2;
        scaled_mma<typename Tile::Element, Scale>(sums[i][j], this->a[i], words[0], words[1],
                                                  a_scales[i], b_scales[j]);
      }
    }
  }

  /// A model's scale may be negative, and the instruction's cannot. Lane t of four has eight codes
  /// of block t / 2, and eight of the block two further on.
  static INGOT_INLINE unsigned move_signs(unsigned scales, unsigned& first, unsigned& second) {
    const unsigned sign_of_own = 0x8888 + lane_run() / 2 * 0x1111;
    first = mask_and_flip(choose_bytes(scales, 0, sign_of_own), 0x88888888, first);
    second = mask_and_flip(choose_bytes(scales, 0, sign_of_own + 0x2222), 0x88888888, second);
    return scales & 0x7F7F7F7F;
  }

  unsigned a_scales[Tile::kTilesM];
  unsigned b_scales[Tile::kTilesN];
};

/// Exactly, in float32 or int32, into the same layout of sums.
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

}  // namespace ingot
