// Flash attention on mma.sync. Each warp takes some queries through all the block's keys, a step
// at a time, and the scores never leave its registers.
#pragma once

#include "softmax_rows.cuh"

namespace ingot {

template <class Index>
struct AttentionSizes {
  Index queries;
  Index keys;
  float scale;
};

/// `Config` has:
///   Element
///   kDepth, kWidth          the features of a key, and of a value
///   kWarps, kTilesM         each warp has kTilesM tiles of 16 queries
///   kKeys                   in each step
///   kSplits                 the keys are shared among this many blocks
///   kHasBias, kZeroIfMasked
template <class Config>
struct AttentionTile : Config {
  using T = typename Config::Element;
  static constexpr int kThreads = 32 * Config::kWarps;
  static constexpr int kRows = 16 * Config::kTilesM * Config::kWarps;
  static constexpr int kKeyTiles = Config::kKeys / 8;
  static constexpr int kValueTiles = Config::kWidth / 8;

  // Shared memory has the queries, and then two stages of keys and values. A row is filled with
  // zeros to whole slices of two pieces, and has one more piece so that rows start in new banks.
  static constexpr int slices(int features) { return (features * sizeof(T) + 31) / 32; }
  static constexpr int kKeyPitch = slices(Config::kDepth) * 32 + 16;
  static constexpr int kValuePitch = slices(Config::kWidth) * 32 + 16;
  static constexpr int kStageBytes = Config::kKeys * (kKeyPitch + kValuePitch);
  static INGOT_INLINE unsigned keys_at(int step) {
    return kRows * kKeyPitch + (step & 1) * kStageBytes;
  }
  static INGOT_INLINE unsigned values_at(int step) {
    return keys_at(step) + Config::kKeys * kKeyPitch;
  }

  static INGOT_INLINE int warp_row() { return thread_index() / 32 * 16 * Config::kTilesM; }

  using Scores = Float4[Config::kTilesM][kKeyTiles];
  using Rows = SoftmaxRows<kValueTiles>[Config::kTilesM];

  template <int kCount, int kFeatures, class Source>
  static INGOT_INLINE void copy_rows(unsigned start, const Source& source) {
    constexpr unsigned kPieces = 2 * slices(kFeatures);
#pragma unroll
    for (unsigned first = 0; first < kCount * kPieces; first += kThreads) {
      const unsigned row = (first + thread_index()) / kPieces;
      const unsigned piece = (first + thread_index()) % kPieces;
      if (first + kThreads > kCount * kPieces && row >= kCount) break;
      Piece from = source(row, piece);
      if (kFeatures * sizeof(T) % 32 != 0 && piece == kPieces - 1) from.is_valid = false;
      copy_async(start + (row * (kPieces + 1) + piece) * 16, from);
    }
  }

  static INGOT_INLINE void score(Scores& scores, unsigned keys) {
    const unsigned q = (warp_row() + first_operand_row()) * kKeyPitch + first_operand_piece() * 16;
    const unsigned k = keys + second_operand_row() * kKeyPitch + second_operand_piece() * 16;
#pragma unroll
    for (int slice = 0; slice < slices(Config::kDepth); ++slice) {
      Words<4> a[Config::kTilesM];
#pragma unroll
      for (int i = 0; i < Config::kTilesM; ++i) {
        a[i] = load_operand<T>(q + i * 16 * kKeyPitch + slice * 32);
      }
#pragma unroll
      for (int j = 0; j < kKeyTiles; j += 2) {
        const Words<4> b = load_operand<T>(k + j * 8 * kKeyPitch + slice * 32);
#pragma unroll
        for (int i = 0; i < Config::kTilesM; ++i) {
          mma<T>(scores[i][j], a[i], b.at[0], b.at[1]);
          mma<T>(scores[i][j + 1], a[i], b.at[2], b.at[3]);
        }
      }
    }
  }

  /// Two tiles of sums are laid out as one first operand is, so the weights stay where they are.
  static INGOT_INLINE void mix(Rows& rows, const Scores& weights, unsigned values)
    requires kIs16BitFloat<T>
  {
    const unsigned v = values + first_operand_row() * kValuePitch + first_operand_piece() * 16;
#pragma unroll
    for (int key = 0; key < kKeyTiles; key += 2) {
      Words<4> a[Config::kTilesM];
#pragma unroll
      for (int i = 0; i < Config::kTilesM; ++i) {
#pragma unroll
        for (int word = 0; word < 4; ++word) {
          const float* pair = weights[i][key + word / 2].at + word % 2 * 2;
          a[i].at[word] = pack<T>(pair[0], pair[1]);
        }
      }
#pragma unroll
      for (int j = 0; j < kValueTiles; j += 2) {
        const Words<4> b = load_matrices_transposed(v + key * 8 * kValuePitch + j * 16);
#pragma unroll
        for (int i = 0; i < Config::kTilesM; ++i) {
          mma<T>(rows[i].sums[j], a[i], b.at[0], b.at[1]);
          if (j + 1 < kValueTiles) mma<T>(rows[i].sums[j + 1], a[i], b.at[2], b.at[3]);
        }
      }
    }
  }

  /// In tf32, lane t multiplies keys t and t + 4. It has the weights of keys 2t and 2t + 1, and
  /// so it reads their values instead.
  static INGOT_INLINE void mix(Rows& rows, const Scores& weights, unsigned values)
    requires kIsSame<T, float>
  {
    const unsigned v = values + 2 * lane_run() * kValuePitch + lane_row() * 4;
#pragma unroll
    for (int key = 0; key < kKeyTiles; ++key) {
#pragma unroll
      for (int j = 0; j < kValueTiles; ++j) {
        const auto b = [&](int row) {
          return round_to_tf32(read_shared<unsigned>(v + (key * 8 + row) * kValuePitch + j * 32));
        };
#pragma unroll
        for (int i = 0; i < Config::kTilesM; ++i) {
          const auto a = [&](int at) {
            return round_to_tf32(bit_cast<unsigned>(weights[i][key].at[at]));
          };
          mma<T>(rows[i].sums[j], {a(0), a(2), a(1), a(3)}, b(0), b(1));
        }
      }
    }
  }
};

/// q, k and v take (batch, row, piece) and give a Piece. bias(batch, query, run) loads the bias of
/// a run of keys, and gives a function that gives its values. epilogue(batch, query, pair,
/// is_inside) is as finish_runs describes, for two columns.
template <class Config, class Index, class Q, class K, class V, class Bias, class Epilogue>
INGOT_INLINE void attention(const AttentionSizes<Index>& sizes, const Scratch& scratch, const Q& q,
                            const K& k, const V& v, const Bias& bias, const Epilogue& epilogue) {
  using Tile = AttentionTile<Config>;
  constexpr int kTilesM = Tile::kTilesM;
  constexpr int kGroups = Tile::kKeys / kRunGroup;
  const unsigned tiles = (sizes.queries + Tile::kRows - 1) / Tile::kRows;
  const Index batch = block_index() / Tile::kSplits / tiles;
  const Index top = static_cast<Index>(block_index() / Tile::kSplits % tiles) * Tile::kRows;
  const int split = block_index() % Tile::kSplits;
  const int all_steps = (sizes.keys + Tile::kKeys - 1) / Tile::kKeys;
  const int first_step = quotient(split * all_steps, Tile::kSplits);
  const int end_step = quotient((split + 1) * all_steps, Tile::kSplits);
  const bool has_tail = sizes.keys % Tile::kKeys != 0;
  const float slope = Tile::kHasBias ? kLog2E : sizes.scale * kLog2E;

  const auto clamp_query = [&](Index row) {
    return sizes.queries % Tile::kRows == 0 ? row : least(row, sizes.queries - 1);
  };
  const auto query_of = [&](int eighth) {
    return top + Tile::warp_row() + eighth * 8 + lane_row();
  };
  const auto fetch = [&](int step) {
    const auto rows_of = [&](const auto& operand) {
      return [&](int slot, int piece) {
        const Index key = static_cast<Index>(step) * Tile::kKeys + column_in_slot(slot);
        Piece from = operand(batch, key, piece);
        if (has_tail && key >= sizes.keys) from.is_valid = false;
        return from;
      };
    };
    if (step < end_step) {
      Tile::template copy_rows<Tile::kKeys, Tile::kDepth>(Tile::keys_at(step), rows_of(k));
      Tile::template copy_rows<Tile::kKeys, Tile::kWidth>(Tile::values_at(step), rows_of(v));
    }
    commit_copies();
  };

  wait_for_inputs();
  Tile::template copy_rows<Tile::kRows, Tile::kDepth>(
      0, [&](int row, int piece) { return q(batch, clamp_query(top + row), piece); });
  fetch(first_step);

  typename Tile::Rows rows;
#pragma unroll 1
  for (int step = first_step; step < end_step; ++step) {
    typename Tile::Scores scores = {};
    const auto first_key = [&](int run) {
      return static_cast<Index>(step) * Tile::kKeys + run % kGroups * kRunGroup + lane_run() * kRun;
    };
    const auto score = [&](int run, int i) -> float& {
      return in_run(scores[run / kGroups / 2] + run % kGroups * 4, run / kGroups % 2, i);
    };
    const auto multiply = [&] {
      wait_for_copies<0>();
      sync_block();
      fetch(step + 1);
      Tile::score(scores, Tile::keys_at(step));
      return true;
    };
    constexpr int kRuns = 2 * kTilesM * kGroups;
    if constexpr (Tile::kHasBias) {
      const auto load_bias = [&](int run) {
        const Index key = has_tail ? least(first_key(run), sizes.keys - 1) : first_key(run);
        const auto values = bias(batch, clamp_query(query_of(run / kGroups)), quotient(key, kRun));
        return [&, values](int same_run) {
          const Vector<float, kRun> terms = values();
#pragma unroll
          for (int i = 0; i < kRun; ++i) {
            score(same_run, i) = score(same_run, i) * sizes.scale + terms.at[i];
          }
        };
      };
      finish_runs<0, kRuns>(load_bias, [](int run) { return run; }, multiply);
    } else {
      multiply();
    }
    if (has_tail && step == all_steps - 1) {
#pragma unroll
      for (int i = 0; i < kRuns * kRun; ++i) {
        if (first_key(i / kRun) + i % kRun >= sizes.keys)
          score(i / kRun, i % kRun) = minus_infinity();
      }
    }
#pragma unroll
    for (int i = 0; i < kTilesM; ++i) rows[i].template weigh<Tile::kHasBias>(scores[i], slope);
    Tile::mix(rows, scores, Tile::values_at(step));
  }
  wait_for_copies<0>();

  if constexpr (Tile::kSplits > 1) {
    static_assert(kTilesM == 1);
    if (!rows[0].template join_splits<Tile::kSplits, Tile::kThreads>(scratch, slope)) return;
  }
#pragma unroll
  for (auto& tile : rows) tile.normalize(Tile::kZeroIfMasked || sizes.keys == 0);

  constexpr int kPairs = Tile::kValueTiles;
  const auto begin_pair = [&](int pair) {
    const Index row = query_of(pair / kPairs);
    return epilogue(batch, clamp_query(row), pair % kPairs * 4 + lane_run(),
                    clamp_query(row) == row);
  };
  const auto sums_of_pair = [&](int pair) {
    const float* sums = rows[pair / kPairs / 2].sums[pair % kPairs].at + pair / kPairs % 2 * 2;
    return Vector<float, 2>{sums[0], sums[1]};
  };
  finish_in_batches<0, 2 * kTilesM * kPairs, 8>(begin_pair, sums_of_pair);
}

}  // namespace ingot
