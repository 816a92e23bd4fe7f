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

template <class Index>
struct AttentionJob {
  Index batch;
  Index top;  ///< The first query.
  int first_step;
  int end_step;
};

template <class Tile, class Index>
INGOT_INLINE AttentionJob<Index> place_job(const AttentionSizes<Index>& sizes) {
  const unsigned tiles = (sizes.queries + Tile::kRows - 1) / Tile::kRows;
  const unsigned tile = block_index() / Tile::kSplits;
  const int split = block_index() % Tile::kSplits;
  const int steps = (sizes.keys + Tile::kKeys - 1) / Tile::kKeys;
  return {static_cast<Index>(tile / tiles), static_cast<Index>(tile % tiles) * Tile::kRows,
          quotient(split * steps, Tile::kSplits), quotient((split + 1) * steps, Tile::kSplits)};
}

/// score(scores, step) multiplies queries by keys, and mix(rows, weights, step) adds weighted
/// values to the rows. bias(batch, query, run) loads the bias of a run of keys, and gives a
/// function that gives its values. epilogue(batch, query, pair, is_inside) is as finish_runs
/// describes.
template <class Tile, class Index, class Score, class Mix, class Bias, class Epilogue>
INGOT_INLINE void attend(const AttentionJob<Index>& job, const AttentionSizes<Index>& sizes,
                         const Scratch& scratch, const Score& score, const Mix& mix,
                         const Bias& bias, const Epilogue& epilogue) {
  constexpr int kTilesM = Tile::kTilesM;
  constexpr int kKeyRun = Tile::kKeyRun;
  constexpr int kRunsAcross = Tile::kKeys / (4 * kKeyRun);
  constexpr int kRuns = 2 * kTilesM * kRunsAcross;
  const bool has_tail = sizes.keys % Tile::kKeys != 0;
  const float slope = Tile::kHasBias ? kLog2E : sizes.scale * kLog2E;
  const auto clamp_query = [&](Index row) { return clamp_to<Tile::kRows>(row, sizes.queries); };
  const auto query_of = [&](int eighth) {
    return job.top + Tile::warp_row() + eighth * 8 + lane_row();
  };

  typename Tile::Rows rows;
#pragma unroll 1
  for (int step = job.first_step; step < job.end_step; ++step) {
    typename Tile::Scores scores;
    const Index start = static_cast<Index>(step) * Tile::kKeys;
    const auto first_key = [&](int run) {
      return start + (run % kRunsAcross * 4 + lane_run()) * kKeyRun;
    };
    const auto element = [&](int run, int i) -> float& {
      return in_run(scores[run / kRunsAcross / 2], run / kRunsAcross % 2,
                    run % kRunsAcross * kKeyRun + i);
    };
    const auto multiply = [&] {
      score(scores, step);
      return true;
    };
    if constexpr (Tile::kHasBias) {
      const auto load_bias = [&](int run) {
        const Index key = clamp_to<Tile::kKeys>(first_key(run), sizes.keys);
        const auto values =
            bias(job.batch, clamp_query(query_of(run / kRunsAcross)), quotient(key, kKeyRun));
        return [&, values](int same_run) {
          const Vector<float, kKeyRun> terms = values();
#pragma unroll
          for (int i = 0; i < kKeyRun; ++i) {
            element(same_run, i) = element(same_run, i) * sizes.scale + terms.at[i];
          }
        };
      };
      finish_runs<0, kRuns>(load_bias, [](int run) { return run; }, multiply);
    } else {
      multiply();
    }
    if (has_tail && start + Tile::kKeys > sizes.keys) {
#pragma unroll
      for (int i = 0; i < kRuns * kKeyRun; ++i) {
        if (first_key(i / kKeyRun) + i % kKeyRun >= sizes.keys)
          element(i / kKeyRun, i % kKeyRun) = minus_infinity();
      }
    }
#pragma unroll
    for (int i = 0; i < kTilesM; ++i) rows[i].template weigh<Tile::kHasBias>(scores[i], slope);
    mix(rows, scores, step);
  }

  if constexpr (Tile::kSplits > 1) {
    static_assert(kTilesM == 1);
    if (!rows[0].template join_splits<Tile::kSplits, Tile::kThreads>(scratch, slope)) return;
  }
#pragma unroll
  for (auto& tile : rows) tile.normalize(Tile::kZeroIfMasked || sizes.keys == 0);

  constexpr int kPairs = Tile::kWidth / 8;
  const auto begin_pair = [&](int pair) {
    const Index row = query_of(pair / kPairs);
    return epilogue(job.batch, clamp_query(row), pair % kPairs * 4 + lane_run(),
                    clamp_query(row) == row);
  };
  const auto sums_of_pair = [&](int pair) {
    const float* sums = rows[pair / kPairs / 2].sums[pair % kPairs].at + pair / kPairs % 2 * 2;
    return Vector<float, 2>{sums[0], sums[1]};
  };
  finish_in_batches<0, 2 * kTilesM * kPairs, 8>(begin_pair, sums_of_pair);
}

}  // namespace ingot
