// Attention where no tensor cores may be used. Each lane multiplies exactly, in float32, into the
// layout that tensor cores would give.
//
// Operands pass through two stages of shared memory in slabs, so keys may be of any size. A step
// has a slab for each 128 bytes of its queries and keys, and then one for its values.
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
  static constexpr int kSlabPieces = 8;
  static constexpr int kValuePieces = Config::kWidth / kInPiece;
  /// A spare piece puts neighbouring queries, and keys, in different banks.
  static constexpr int kPitch = 16 * (kSlabPieces + 1);
  static constexpr int kValuePitch = 16 * kValuePieces;
  static constexpr int kStageBytes =
      most((kRows + Config::kKeys) * kPitch, Config::kKeys* kValuePitch);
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

  /// from(row, piece) gives a Piece.
  template <int kCount, int kPieces, class From>
  static INGOT_INLINE void copy(unsigned start, int pitch, const From& from) {
#pragma unroll 4
    for (int i = thread_index(); i < kCount * kPieces; i += kThreads)
      copy_async(start + i / kPieces * pitch + i % kPieces * 16, from(i / kPieces, i % kPieces));
  }

  /// Adds the terms of one slab.
  static INGOT_INLINE void score(Scores& scores, unsigned slab, int pieces) {
    const unsigned queries = slab + (warp_row() + lane_row()) * kPitch;
    const unsigned keys = slab + (kRows + lane_run()) * kPitch;
#pragma unroll 2
    for (int piece = 0; piece < pieces; ++piece) {
      Elements a[kOwnQueries];
#pragma unroll
      for (int i = 0; i < kOwnQueries; ++i) a[i] = read(queries + 8 * i * kPitch + 16 * piece);
#pragma unroll
      for (int j = 0; j < kOwnKeys; ++j) {
        const Elements b = read(keys + 4 * j * kPitch + 16 * piece);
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

/// A key has `pieces`. q, k and v take (batch, row, piece) and give a Piece.
template <class Config, class Index, class Q, class K, class V, class Spans, class Bias,
          class Epilogue>
INGOT_INLINE void scalar_attention(const AttentionSizes<Index>& sizes, int pieces,
                                   const Scratch& scratch, const Q& q, const K& k, const V& v,
                                   const Spans& spans, const Bias& bias, const Epilogue& epilogue) {
  using Tile = ScalarAttentionTile<Config>;
  static_assert(Tile::kKeyRun == kRun);
  wait_for_inputs();
  const auto job = place_job<Tile>(scratch.block, sizes, spans);
  unsigned filling = 0;

  // The slab that starts at this piece of the keys; or past their end, the values.
  const auto fetch = [&](int step, int first) {
    const auto piece_of = [&](const auto& operand, Index row, Index rows, int piece, int end) {
      Piece from = operand(job.batch, row, piece);
      from.is_valid = from.is_valid && row < rows && piece < end;
      return from;
    };
    const auto key = [&](int slot) { return Index{step} * Tile::kKeys + Tile::key_in_slot(slot); };
    if (step < job.end_step && first < pieces) {
      Tile::template copy<Tile::kRows, Tile::kSlabPieces>(
          filling, Tile::kPitch, [&](int row, int i) {
            return piece_of(q, job.top + row, sizes.queries, first + i, pieces);
          });
      Tile::template copy<Tile::kKeys, Tile::kSlabPieces>(
          filling + Tile::kRows * Tile::kPitch, Tile::kPitch,
          [&](int slot, int i) { return piece_of(k, key(slot), sizes.keys, first + i, pieces); });
    } else if (step < job.end_step) {
      Tile::template copy<Tile::kKeys, Tile::kValuePieces>(
          filling, Tile::kValuePitch, [&](int slot, int i) {
            return piece_of(v, key(slot), sizes.keys, i, Tile::kValuePieces);
          });
    }
    commit_copies();
  };
  // Waits for the slab that is on its way, and starts this one.
  const auto exchange_for = [&](int step, int first) {
    wait_for_copies<0>();
    sync_block();
    filling = Tile::kStageBytes - filling;
    fetch(step, first);
    return Tile::kStageBytes - filling;
  };

  const auto score = [&](auto& scores, int step) {
#pragma unroll
    for (int i = 0; i < Tile::kTilesM * Tile::kKeys / 8; ++i)
      scores[i % Tile::kTilesM][i / Tile::kTilesM] = {};
#pragma unroll 1
    for (int first = 0; first < pieces; first += Tile::kSlabPieces) {
      Tile::score(scores, exchange_for(step, first + Tile::kSlabPieces),
                  least(pieces - first, Tile::kSlabPieces));
    }
  };
  const auto mix = [&](auto& rows, const auto& weights, int step, auto /*in_half*/) {
#pragma unroll
    for (auto& tile : rows) tile.catch_up();
    Tile::mix(rows, weights, exchange_for(step + 1, 0));
  };
  const auto finish = [&](Index batch, Index row, Index pair, bool is_inside) {
    return epilogue(batch, row, Tile::pair_of(pair), is_inside);
  };
  fetch(job.first_step, 0);
  typename Tile::Scores products;
  attend<Tile>(
      job, sizes, scratch, products, [] {}, score, mix, [](auto& /*rows*/) {}, bias, finish);
  wait_for_copies<0>();
}

}  // namespace ingot
