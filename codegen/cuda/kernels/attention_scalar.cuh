// Attention where no tensor cores may be used. Each lane multiplies exactly, in float32, into the
// layout that tensor cores would give. It reads its operands straight from memory, through L1, so
// keys may be of any size.
#pragma once

#include "attention_rows.cuh"

namespace ingot {

/// `Config` is as AttentionTile's, but has no use for Key, kDepth and kByPieces.
template <class Config>
struct ScalarAttentionTile : Config {
  using T = typename Config::Element;
  static constexpr int kThreads = 32 * Config::kWarps;
  static constexpr int kRows = 16 * Config::kTilesM * Config::kWarps;
  static constexpr int kInPiece = 16 / sizeof(T);
  static constexpr int kPairsInPiece = kInPiece / 2;
  // What one lane has.
  static constexpr int kOwnQueries = 2 * Config::kTilesM;
  static constexpr int kOwnKeys = Config::kKeys / 4;
  static constexpr int kOwnPieces = Config::kWidth / kInPiece / 4;

  using Scores = Float4[Config::kTilesM][Config::kKeys / 8];
  using Rows = SoftmaxRows<Config::kValueTiles>[Config::kTilesM];

  static INGOT_INLINE int warp_row() { return thread_index() / 32 * 16 * Config::kTilesM; }
  static INGOT_INLINE Packed<T, kInPiece> load(Piece piece) {
    return load_vector<kInPiece>(static_cast<const T*>(piece.address), piece.is_valid);
  }

  /// Within a step, for the lane that has this run of each row.
  static INGOT_INLINE int key_of(int run, int own) {
    return (own / kRun * 4 + run) * kRun + own % kRun;
  }

  /// A lane's sums are of whole pieces of a value, and the four lanes of a row take turns.
  template <class Index>
  static INGOT_INLINE Index pair_of(Index usual) {
    const Index tile = usual / 4;
    return (tile / kPairsInPiece * 4 + usual % 4) * kPairsInPiece + tile % kPairsInPiece;
  }

  /// query(own, piece) and key(key, piece) give a Piece.
  template <class Query, class Key>
  static INGOT_INLINE void score(Scores& scores, int pieces, const Query& query, const Key& key) {
#pragma unroll
    for (int i = 0; i < kOwnQueries * kOwnKeys; ++i)
      in_run(scores[i / kOwnKeys / 2], i / kOwnKeys % 2, i % kOwnKeys) = 0;
#pragma unroll 1
    for (int piece = 0; piece < pieces; ++piece) {
      Packed<T, kInPiece> a[kOwnQueries];
#pragma unroll
      for (int i = 0; i < kOwnQueries; ++i) a[i] = load(query(i, piece));
#pragma unroll
      for (int j = 0; j < kOwnKeys; ++j) {
        const auto b = load(key(key_of(lane_run(), j), piece));
#pragma unroll
        for (int i = 0; i < kOwnQueries; ++i) {
#pragma unroll
          for (int d = 0; d < kInPiece; ++d) in_run(scores[i / 2], i % 2, j) += a[i][d] * b[d];
        }
      }
    }
  }

  /// The four lanes of a row show each other their weights. value(key, piece) gives a Piece.
  template <class Value>
  static INGOT_INLINE void mix(Rows& rows, const Scores& weights, const Value& value) {
#pragma unroll 1
    for (int other = 0; other < 4; ++other) {
#pragma unroll
      for (int j = 0; j < kOwnKeys; ++j) {
        float a[kOwnQueries];
#pragma unroll
        for (int i = 0; i < kOwnQueries; ++i)
          a[i] = exchange(in_run(weights[i / 2], i % 2, j), other);
#pragma unroll
        for (int own = 0; own < kOwnPieces; ++own) {
          const auto b = load(value(key_of(lane_run() ^ other, j), own * 4 + lane_run()));
#pragma unroll
          for (int i = 0; i < kOwnQueries; ++i) {
#pragma unroll
            for (int e = 0; e < kInPiece; ++e)
              in_run(rows[i / 2].sums, i % 2, own * kInPiece + e) += a[i] * b[e];
          }
        }
      }
    }
  }
};

/// A key has `pieces`. q, k and v take (batch, row, piece) and give a Piece.
template <class Config, class Index, class Q, class K, class V, class Bias, class Epilogue>
INGOT_INLINE void scalar_attention(const AttentionSizes<Index>& sizes, int pieces,
                                   const Scratch& scratch, const Q& q, const K& k, const V& v,
                                   const Bias& bias, const Epilogue& epilogue) {
  using Tile = ScalarAttentionTile<Config>;
  static_assert(Tile::kKeyRun == kRun);
  const auto job = place_job<Tile>(sizes);
  const auto query = [&](int own, int piece) {
    const Index row = job.top + Tile::warp_row() + own * 8 + lane_row();
    return q(job.batch, clamp_to<Tile::kRows>(row, sizes.queries), piece);
  };
  const auto in_step = [&](const auto& operand, int step) {
    return [&, step](int within, int piece) {
      const Index key = static_cast<Index>(step) * Tile::kKeys + within;
      Piece from = operand(job.batch, key, piece);
      if (sizes.keys % Tile::kKeys != 0 && key >= sizes.keys) from.is_valid = false;
      return from;
    };
  };
  const auto score = [&](auto& scores, int step) {
    Tile::score(scores, pieces, query, in_step(k, step));
  };
  const auto mix = [&](auto& rows, const auto& weights, int step) {
    Tile::mix(rows, weights, in_step(v, step));
  };
  const auto finish = [&](Index batch, Index row, Index pair, bool is_inside) {
    return epilogue(batch, row, Tile::pair_of(pair), is_inside);
  };
  wait_for_inputs();
  attend<Tile>(job, sizes, scratch, score, mix, bias, finish);
}

}  // namespace ingot
