// Flash attention. Each warp takes some queries through all the block's keys, a step at a time,
// and the scores never leave its registers.
#pragma once

#include "attention_tile.cuh"

namespace ingot {

template <class Index>
struct AttentionSizes {
  Index queries;
  Index keys;
  float scale;
};

/// `Products` has `score`, which waits for a stage, calls a function once the other is free, and
/// multiplies queries by keys; and `mix`, which adds weighted values to the rows.
///
/// q, k and v take (batch, row, piece) and give a Piece. bias(batch, query, run) loads the bias of
/// a run of keys, and gives a function that gives its values. epilogue(batch, query, pair,
/// is_inside) is as finish_runs describes, for two columns.
template <class Config, template <class> class Products, class Index, class Q, class K, class V,
          class Bias, class Epilogue>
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
      Tile::Keys::template copy<Tile::kThreads>(Tile::keys_at(step), rows_of(k));
      Tile::Values::template copy<Tile::kThreads>(Tile::values_at(step), rows_of(v));
    }
    commit_copies();
  };

  wait_for_inputs();
  Tile::Queries::template copy<Tile::kThreads>(
      0, [&](int row, int piece) { return q(batch, clamp_query(top + row), piece); });
  fetch(first_step);

  typename Tile::Rows rows;
#pragma unroll 1
  for (int step = first_step; step < end_step; ++step) {
    typename Tile::Scores scores;
    const auto first_key = [&](int run) {
      return static_cast<Index>(step) * Tile::kKeys + run % kGroups * kRunGroup + lane_run() * kRun;
    };
    const auto score = [&](int run, int i) -> float& {
      return in_run(scores[run / kGroups / 2] + run % kGroups * 4, run / kGroups % 2, i);
    };
    const auto multiply = [&] {
      Products<Tile>::score(scores, Tile::keys_at(step), [&] { fetch(step + 1); });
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
    Products<Tile>::mix(rows, scores, Tile::values_at(step));
  }
  wait_for_copies<0>();

  if constexpr (Tile::kSplits > 1) {
    static_assert(kTilesM == 1);
    if (!rows[0].template join_splits<Tile::kSplits, Tile::kThreads>(scratch, slope)) return;
  }
#pragma unroll
  for (auto& tile : rows) tile.normalize(Tile::kZeroIfMasked || sizes.keys == 0);

  constexpr int kPairs = Tile::kWidth / 8;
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
