// Attention's two products, on mma.sync.
#pragma once

#include "attention_tile.cuh"

namespace ingot {

template <class Tile>
struct WarpProducts {
  using T = typename Tile::Element;
  using Queries = typename Tile::Queries;
  using Keys = typename Tile::Keys;
  using Values = typename Tile::Values;
  static constexpr int kTilesM = Tile::kTilesM;

  template <class Fetch>
  static INGOT_INLINE void score(typename Tile::Scores& scores, unsigned keys, const Fetch& fetch) {
    wait_for_copies<0>();
    sync_block();
    fetch();
    multiply(scores, keys, Tile::queries_at());
  }

  template <bool kAdds = false>
  static INGOT_INLINE void multiply(typename Tile::Scores& scores, unsigned keys,
                                    unsigned queries = 0) {
    const unsigned q =
        queries + Queries::offset(Tile::warp_row() + first_operand_row(), first_operand_piece());
    const unsigned k = keys + Keys::offset(second_operand_row(), second_operand_piece());
#pragma unroll
    for (int piece = 0; piece < Keys::kPieces; piece += 2) {
      Words<4> a[kTilesM];
#pragma unroll
      for (int i = 0; i < kTilesM; ++i) a[i] = load_operand<T>(q + Queries::offset(16 * i, piece));
#pragma unroll
      for (int j = 0; j < Tile::kKeyTiles; j += 2) {
        const Words<4> b = load_operand<T>(k + Keys::offset(8 * j, piece));
#pragma unroll
        for (int i = 0; i < kTilesM; ++i) {
          if (!kAdds && piece == 0) scores[i][j] = scores[i][j + 1] = {};
          mma<typename Tile::Key>(scores[i][j], a[i], b.at[0], b.at[1]);
          mma<typename Tile::Key>(scores[i][j + 1], a[i], b.at[2], b.at[3]);
        }
      }
    }
  }

  static INGOT_INLINE void mix(typename Tile::Rows& rows, const typename Tile::Scores& weights,
                               unsigned values)
    requires kIs16BitFloat<T>
  {
    const unsigned v = values + Values::offset(first_operand_row(), first_operand_piece());
#pragma unroll
    for (int key = 0; key < Tile::kKeyTiles; key += 2) {
      Words<4> a[kTilesM];
#pragma unroll
      for (int i = 0; i < kTilesM; ++i) a[i] = Tile::as_operand(weights[i] + key);
#pragma unroll
      for (int j = 0; j < Tile::kValueTiles; j += 2) {
        const Words<4> b = load_matrices_transposed(v + Values::offset(8 * key, j));
#pragma unroll
        for (int i = 0; i < kTilesM; ++i) {
          mma<T>(rows[i].sums[j], a[i], b.at[0], b.at[1]);
          if (j + 1 < Tile::kValueTiles) mma<T>(rows[i].sums[j + 1], a[i], b.at[2], b.at[3]);
        }
      }
    }
  }

  /// The step is one run of float16 sums, for a few features at a time. Adding it rescales too.
  static INGOT_INLINE void mix_in_half(typename Tile::Rows& rows,
                                       const typename Tile::Scores& weights, unsigned values) {
    const unsigned v = values + Values::offset(first_operand_row(), first_operand_piece());
    Words<4> a[kTilesM][Tile::kKeyTiles / 2];
#pragma unroll
    for (int i = 0; i < kTilesM; ++i) {
#pragma unroll
      for (int key = 0; key < Tile::kKeyTiles; key += 2)
        a[i][key / 2] = Tile::as_operand(weights[i] + key);
    }
#pragma unroll
    for (int j = 0; j < Tile::kValueTiles; j += 2) {
      HalfTile runs[kTilesM][2] = {};
#pragma unroll
      for (int key = 0; key < Tile::kKeyTiles; key += 2) {
        const Words<4> b = load_matrices_transposed(v + Values::offset(8 * key, j));
#pragma unroll
        for (int i = 0; i < kTilesM; ++i) multiply_row<half>(runs[i], a[i][key / 2], &b);
      }
#pragma unroll
      for (int i = 0; i < kTilesM; ++i) {
        rows[i].catch_up_and_add(j, widen_tile(runs[i][0]));
        if (j + 1 < Tile::kValueTiles) rows[i].catch_up_and_add(j + 1, widen_tile(runs[i][1]));
      }
    }
  }

  /// In tf32, lane t multiplies keys t and t + 4. It has the weights of keys 2t and 2t + 1, and
  /// so it reads their values instead.
  static INGOT_INLINE void mix(typename Tile::Rows& rows, const typename Tile::Scores& weights,
                               unsigned values)
    requires kIsSame<T, float>
  {
    const unsigned v = values + Values::offset(2 * lane_run(), lane_row() / 4) + lane_row() % 4 * 4;
#pragma unroll
    for (int key = 0; key < Tile::kKeyTiles; ++key) {
#pragma unroll
      for (int j = 0; j < Tile::kValueTiles; ++j) {
        const auto b = [&](int row) {
          return round_to_tf32(read_shared<unsigned>(v + Values::offset(8 * key + row, 2 * j)));
        };
#pragma unroll
        for (int i = 0; i < kTilesM; ++i) {
          const auto a = [&](int at) {
            return round_to_tf32(bit_cast<unsigned>(weights[i][key].at[at]));
          };
          mma<T>(rows[i].sums[j], {a(0), a(2), a(1), a(3)}, b(0), b(1));
        }
      }
    }
  }
};

}  // namespace ingot
