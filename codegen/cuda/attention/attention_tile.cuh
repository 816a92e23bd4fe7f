// How a block of attention lies in shared memory and in registers.
#pragma once

#include "half_sums.cuh"
#include "shared_rows.cuh"
#include "softmax_rows.cuh"

namespace ingot {

/// `Config` has:
///   Element, Key            the second is what tensor cores take queries and keys for
///   kDepth, kWidth          the size of a key, and of a value, in Elements
///   kValueTiles             of 8 features; there may be one to spare
///   kWarps, kTilesM         each warp has kTilesM tiles of 16 queries
///   kKeys                   in each step
///   kKeyRun                 the adjacent keys that a lane has: kRun, or 2 if they lie in order
///   kSplits                  the keys are shared among this many blocks
///   kWindows                a block does this many tiles, each with warps and memory of its own;
///                           or with splits, one tile, whose keys they share
///   kByPieces               see SharedRows
///   kHalfSums               of the values: see half_sums.cuh
///   kHasBias, kHasSpans, kZeroIfMasked
template <class Config>
struct AttentionTile : Config {
  using T = typename Config::Element;
  static constexpr int kThreads = 32 * Config::kWarps;
  static constexpr int kRows = 16 * Config::kTilesM * Config::kWarps;
  static constexpr int kKeyTiles = Config::kKeys / 8;

  // Shared memory has the queries, and then two stages of keys and values.
  using Queries = SharedRows<kRows, Config::kDepth * sizeof(T), Config::kByPieces>;
  using Keys = SharedRows<Config::kKeys, Config::kDepth * sizeof(T), Config::kByPieces>;
  using Values = SharedRows<Config::kKeys, Config::kWidth * sizeof(T), Config::kByPieces>;
  static INGOT_INLINE unsigned window() {
    return Config::kWindows == 1 ? 0 : thread_index() / kThreads;
  }
  static INGOT_INLINE unsigned queries_at() {
    return window() * (Queries::kBytes + 2 * (Keys::kBytes + Values::kBytes));
  }
  static INGOT_INLINE unsigned keys_at(int step) {
    return queries_at() + Queries::kBytes + (step & 1) * (Keys::kBytes + Values::kBytes);
  }
  static INGOT_INLINE unsigned values_at(int step) { return keys_at(step) + Keys::kBytes; }

  static INGOT_INLINE int warp_row() {
    return (thread_index() - window() * kThreads) / 32 * 16 * Config::kTilesM;
  }

  using Scores = Float4[Config::kTilesM][kKeyTiles];
  using Rows = SoftmaxRows<Config::kValueTiles>[Config::kTilesM];

  static INGOT_INLINE bool have_overflowed(const Rows& rows) {
    bool any = false;
#pragma unroll
    for (int i = 0; i < Config::kTilesM; ++i)
      any |= has_overflowed<Config::kValueTiles>(rows[i].sums);
    return block_any(any);
  }

  /// Rescales the rows, and adds a step's weighted values to them.
  template <class Products, bool kInHalf>
  static INGOT_INLINE void mix(Rows& rows, const Scores& weights, unsigned values,
                               Flag<kInHalf> /*in_half*/) {
    if constexpr (kInHalf) {
      Products::mix_in_half(rows, weights, values);
    } else {
      // Peaks soon stop rising. With few features, asking costs more than rescaling.
      constexpr bool kAsks = Config::kValueTiles >= 16 && !Config::kByPieces;
      bool has_risen = false;
#pragma unroll
      for (int i = 0; i < 2 * Config::kTilesM; ++i) has_risen |= rows[i / 2].lag[i % 2] != 1;
      if (!kAsks || !warp_all(!has_risen)) {
#pragma unroll
        for (int i = 0; i < Config::kTilesM; ++i) rows[i].catch_up();
      }
      Products::mix(rows, weights, values);
    }
  }

  /// Two tiles of sums are laid out as one first operand is, so weights stay in their lanes.
  static INGOT_INLINE Words<4> as_operand(const Float4* tiles) {
    Words<4> operand;
#pragma unroll
    for (int word = 0; word < 4; ++word) {
      const float* pair = tiles[word / 2].at + word % 2 * 2;
      operand.at[word] = pack<T>(pair[0], pair[1]);
    }
    return operand;
  }
};

}  // namespace ingot
