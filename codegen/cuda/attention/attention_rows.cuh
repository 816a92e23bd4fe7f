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

/// What a mask leaves of the keys for some queries. They see none outside [first, end), and the
/// bias of those before `plain_end` is zero.
struct KeySpan {
  static constexpr int kQueries = 16;

  int first;
  int end;
  int plain_end;
};

template <class Tile>
constexpr bool kJoinsWindows = Tile::kWindows > 1 && Tile::kSplits > 1;

/// What a block takes between two barriers.
template <class Tile>
constexpr int kKeysInRound = (kJoinsWindows<Tile> ? Tile::kSplits : 1) * Tile::kKeys;

template <class Index>
struct AttentionJob {
  Index batch;
  Index top;  ///< The first query.
  int first_step;
  int biased_step;  ///< The first that needs its bias.
  int end_step;
};

/// spans(batch, group of queries, i) gives the members of a KeySpan, the second counted from the
/// end, or for none the largest int. It reads memory, so this follows wait_for_inputs.
template <class Tile, class Index, class Spans>
INGOT_INLINE AttentionJob<Index> place_job(unsigned block, const AttentionSizes<Index>& sizes,
                                           const Spans& spans) {
  const unsigned tiles = (sizes.queries + Tile::kRows - 1) / Tile::kRows;
  const unsigned tile = block / Tile::kSplits;
  const Index batch = tile / tiles;
  // Under a causal mask the last queries have the most to do, so they start first.
  const Index top = Index(Tile::kHasSpans ? tiles - 1 - tile % tiles : tile % tiles) * Tile::kRows;
  const int keys = sizes.keys;
  KeySpan span{0, keys, 0};
  if constexpr (Tile::kHasSpans) {
    int least_of[3] = {keys, keys, keys};
#pragma unroll
    for (int row = 0; row < Tile::kRows; row += KeySpan::kQueries) {
      const Index group = quotient(least(top + row, sizes.queries - 1), KeySpan::kQueries);
#pragma unroll
      for (int i = 0; i < 3; ++i) least_of[i] = least(least_of[i], spans(batch, group, i));
    }
    span = {least_of[0], keys - least_of[1], least_of[2]};
  }
  const int first = quotient(span.first, Tile::kKeys);
  const int rounds = quotient(span.end + kKeysInRound<Tile> - 1, kKeysInRound<Tile>);
  const int steps = most(rounds * (kKeysInRound<Tile> / Tile::kKeys) - first, 0);
  const int split = block % Tile::kSplits;
  const int own_first = first + quotient(split * steps, Tile::kSplits);
  const int own_end = first + quotient((split + 1) * steps, Tile::kSplits);
  const int plain_steps = quotient(span.plain_end, Tile::kKeys);
  return {batch, top, own_first, least(most(plain_steps, own_first), own_end), own_end};
}

/// begin() comes before each pass over the keys. score(scores, step) multiplies queries by keys.
/// mix(rows, weights, step, in_half) rescales the rows and
/// adds weighted values to them, which must be done once finish(rows) returns. bias(batch, query,
/// run) loads the bias of a run of keys, and gives a function that gives its values.
/// epilogue(batch, query, pair, is_inside) is as finish_runs describes.
template <class Tile, class Index, class Begin, class Score, class Mix, class Finish, class Bias,
          class Epilogue>
INGOT_INLINE void attend(const AttentionJob<Index>& job, const AttentionSizes<Index>& sizes,
                         const Scratch& scratch, typename Tile::Scores& scores, const Begin& begin,
                         const Score& score, const Mix& mix, const Finish& finish, const Bias& bias,
                         const Epilogue& epilogue) {
  constexpr int kTilesM = Tile::kTilesM;
  constexpr int kKeyRun = Tile::kKeyRun;
  constexpr int kRunsAcross = Tile::kKeys / (4 * kKeyRun);
  constexpr int kRuns = 2 * kTilesM * kRunsAcross;
  const bool has_tail = sizes.keys % kKeysInRound<Tile> != 0;
  const auto slope_for = [&](bool has_bias) { return has_bias ? kLog2E : sizes.scale * kLog2E; };
  const Index last_query = edge_of<Tile::kRows>(sizes.queries);
  const Index last_key = edge_of<kKeysInRound<Tile>>(sizes.keys);
  const auto query_of = [&](int eighth) {
    return job.top + Tile::warp_row() + eighth * 8 + lane_row();
  };
  const auto element = [&](int run, int i) -> float& {
    return in_run(scores[run / kRunsAcross / 2], run / kRunsAcross % 2,
                  run % kRunsAcross * kKeyRun + i);
  };

  typename Tile::Rows rows;
  const auto take_step = [&](int step, auto has_bias, auto in_half) {
    constexpr bool kHasBias = decltype(has_bias)::kValue;
    const Index start = static_cast<Index>(step) * Tile::kKeys;
    const auto first_key = [&](int run) {
      return start + (run % kRunsAcross * 4 + lane_run()) * kKeyRun;
    };
    const auto multiply = [&] {
      score(scores, step);
      return true;
    };
    if constexpr (kHasBias) {
      const auto load_bias = [&](int run) {
        const Index key = least(first_key(run), last_key);
        const auto values =
            bias(job.batch, least(query_of(run / kRunsAcross), last_query), quotient(key, kKeyRun));
        return [&, values](int same_run) {
          const Vector<float, kKeyRun> terms = values();
#pragma unroll
          for (int i = 0; i < kKeyRun; ++i) {
            element(same_run, i) = element(same_run, i) * sizes.scale + terms.at[i];
          }
        };
      };
      finish_runs<kRuns>(load_bias, [](int run) { return run; }, multiply);
    } else {
      multiply();
    }
    if (kHasBias == Tile::kHasBias && has_tail && start + Tile::kKeys > sizes.keys) {
#pragma unroll
      for (int i = 0; i < kRuns * kKeyRun; ++i) {
        if (first_key(i / kKeyRun) + i % kKeyRun >= sizes.keys)
          element(i / kKeyRun, i % kKeyRun) = minus_infinity();
      }
    }
#pragma unroll
    for (int i = 0; i < kTilesM; ++i)
      rows[i].template weigh<kHasBias>(scores[i], slope_for(kHasBias));
    mix(rows, scores, step, in_half);
  };

  with_sums_that_hold<Tile::kHalfSums>([&](auto in_half) {
#pragma unroll
    for (int i = 0; i < Tile::kTilesM; ++i) rows[i] = {};
    begin();
    int step = job.first_step;
    if constexpr (Tile::kHasSpans) {
#pragma unroll 1
      for (; step < job.biased_step; ++step) take_step(step, Flag<false>{}, in_half);
#pragma unroll
      for (int i = 0; i < 2 * kTilesM; ++i) rows[i / 2].peak[i % 2] *= sizes.scale;
    }
#pragma unroll 1
    for (; step < job.end_step; ++step) take_step(step, Flag < Tile::kHasBias != 0 > {}, in_half);
    if constexpr (Tile::kHalfSums)
      return !decltype(in_half)::kValue || !Tile::have_overflowed(rows);
    return true;
  });
  finish(rows);

  if constexpr (Tile::kSplits > 1) {
    static_assert(kTilesM == 1);
    constexpr int kVectors = Tile::kValueTiles + 1;
    const float slope = slope_for(Tile::kHasBias);
    if constexpr (kJoinsWindows<Tile>) {
      const SplitsInBlock<Tile::kThreads, kVectors> parts;
      if (!rows[0].template join_splits<Tile::kSplits>(parts, thread_index() / Tile::kThreads,
                                                       slope))
        return;
    } else {
      const SplitK<Tile::kThreads, kVectors> parts(scratch, scratch.block / Tile::kSplits,
                                                   Tile::kSplits);
      if (!rows[0].template join_splits<Tile::kSplits>(parts, scratch.block % Tile::kSplits, slope))
        return;
    }
  }
#pragma unroll
  for (int i = 0; i < kTilesM; ++i) rows[i].normalize(Tile::kZeroIfMasked || sizes.keys == 0);

  constexpr int kPairs = Tile::kWidth / 8;
  const auto begin_pair = [&](int pair) {
    const Index row = query_of(pair / kPairs);
    return epilogue(job.batch, least(row, last_query), pair % kPairs * 4 + lane_run(),
                    row <= last_query);
  };
  const auto sums_of_pair = [&](int pair) {
    const float* sums = rows[pair / kPairs / 2].sums[pair % kPairs].at + pair / kPairs % 2 * 2;
    return Vector<float, 2>{sums[0], sums[1]};
  };
  finish_in_batches<2 * kTilesM * kPairs, 8>(begin_pair, sums_of_pair);
}

}  // namespace ingot
