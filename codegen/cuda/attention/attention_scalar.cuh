// Attention where no tensor cores may be used. Each lane multiplies exactly, in float32, into the
// layout that tensor cores would give.
#pragma once

#include "attention_slabs.cuh"

namespace ingot {

/// `Config` is as AttentionTile's, but has no use for Key, kDepth and kByPieces.
template <class Config>
struct ScalarSlabs : Config {
  using T = typename Config::Element;
  static constexpr int kThreads = 32 * Config::kWarps;
  static constexpr int kRows = 16 * Config::kTilesM * Config::kWarps;
  static constexpr int kInPiece = 16 / sizeof(T);
  static constexpr int kPairsInPiece = kInPiece / 2;
  static constexpr int kValuePieces = Config::kWidth / kInPiece;
  static constexpr int kValuePitch = 16 * kValuePieces;
  // What one lane has.
  static constexpr int kOwnQueries = 2 * Config::kTilesM;
  static constexpr int kOwnKeys = Config::kKeys / 4;

  using Scores = Float4[Config::kTilesM][Config::kKeys / 8];
  using Rows = SoftmaxRows<Config::kValueTiles>[Config::kTilesM];
  using Elements = Packed<T, kInPiece>;

  static INGOT_INLINE int warp_row() { return thread_index() / 32 * 16 * Config::kTilesM; }
  static INGOT_INLINE Elements read(unsigned offset) {
    return {read_shared<typename Elements::Storage>(offset)};
  }

  /// The keys that a row's four lanes take at once lie side by side.
  static INGOT_INLINE int key_in_slot(int slot) {
    const int own = slot / 4;
    return (own / kRun * 4 + slot % 4) * kRun + own % kRun;
  }

  /// A lane's sums are of whole pieces of a value, and the four lanes of a row take turns.
  template <class Index>
  static INGOT_INLINE Index pair_of(Index usual) {
    const Index tile = usual / 4;
    return (tile / kPairsInPiece * 4 + usual % 4) * kPairsInPiece + tile % kPairsInPiece;
  }

  static INGOT_INLINE void score(Scores& scores, unsigned slab, int pieces) {
    const unsigned queries = slab + (warp_row() + lane_row()) * kSlabPitch;
    const unsigned keys = slab + (kRows + lane_run()) * kSlabPitch;
#pragma unroll 2
    for (int piece = 0; piece < pieces; ++piece) {
      Elements a[kOwnQueries];
#pragma unroll
      for (int i = 0; i < kOwnQueries; ++i) a[i] = read(queries + 8 * i * kSlabPitch + 16 * piece);
#pragma unroll
      for (int j = 0; j < kOwnKeys; ++j) {
        const Elements b = read(keys + 4 * j * kSlabPitch + 16 * piece);
#pragma unroll
        for (int i = 0; i < kOwnQueries; ++i) {
#pragma unroll
          for (int d = 0; d < kInPiece; ++d) in_run(scores[i / 2], i % 2, j) += a[i][d] * b[d];
        }
      }
    }
  }

  /// The four lanes of a row show each other their weights.
  static INGOT_INLINE void mix(Rows& rows, const Scores& weights, unsigned slab) {
#pragma unroll
    for (auto& tile : rows) tile.catch_up();
#pragma unroll 1
    for (int other = 0; other < 4; ++other) {
      const unsigned values = slab + (lane_run() ^ other) * kValuePitch + 16 * lane_run();
#pragma unroll
      for (int j = 0; j < kOwnKeys; ++j) {
        float a[kOwnQueries];
#pragma unroll
        for (int i = 0; i < kOwnQueries; ++i)
          a[i] = exchange(in_run(weights[i / 2], i % 2, j), other);
#pragma unroll
        for (int own = 0; own < kValuePieces / 4; ++own) {
          const Elements b = read(values + 4 * j * kValuePitch + 4 * 16 * own);
#pragma unroll
          for (int i = 0; i < kOwnQueries * kInPiece; ++i) {
            in_run(rows[i / kInPiece / 2].sums, i / kInPiece % 2, own * kInPiece + i % kInPiece) +=
                a[i / kInPiece] * b[i % kInPiece];
          }
        }
      }
    }
  }
};

}  // namespace ingot
