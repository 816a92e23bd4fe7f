// Flash attention to a paged cache. A block has some rows of one head of keys: its group's queries,
// token by token. It learns on the device how long their sequence is, so one launch suits any
// length.
//
// Where rows are few, blocks share the keys. Step s goes to split s % splits, whatever the length,
// and a key that is masked changes no bit of a sum. So a row's result does not depend on the
// others.
#pragma once

#include "attention_tile.cuh"

namespace ingot {

struct PagedSizes {
  int sequences;
  int tokens;
  int table_length;
  int pages;  ///< In the cache.
  int splits;
  float scale;
  float cap;
};

/// Adds a part of a row's keys to the rest, as SoftmaxRows does for a lane's.
struct SoftmaxPart {
  INGOT_INLINE void add(const SoftmaxPart& other, float slope) {
    const float highest = ::fmaxf(peak, other.peak);
    const float base = highest == minus_infinity() ? 0 : highest;
    const float own = approximate_exp2((peak - base) * slope);
    const float theirs = approximate_exp2((other.peak - base) * slope);
    const auto mixed = [&](float a, float b) {
      return rounded_product(a, own) + rounded_product(b, theirs);
    };
    peak = highest;
    total = mixed(total, other.total);
#pragma unroll
    for (int i = 0; i < 2; ++i) sums.at[i] = mixed(sums.at[i], other.sums.at[i]);
  }

  float peak = minus_infinity();
  float total = 0;
  Vector<float, 2> sums = {};
};

/// `Tile` has, beyond an AttentionTile's:
///   kHeads, kGroup       of keys, and the heads of queries that each serves
///   kPage                a multiple of kKeys
///   kWindow, kHasCap, kSplitsKeys
template <class Tile>
struct PagedJob {
  INGOT_INLINE PagedJob(unsigned block, const PagedSizes& sizes)
      : rows(sizes.tokens * Tile::kGroup),
        tile(block / sizes.splits),
        split(block % sizes.splits),
        head(tile % Tile::kHeads),
        sequence(tile / Tile::kHeads % sizes.sequences),
        // The last queries have the most to do, so they start first.
        top((quotient(rows - 1, Tile::kRows) - tile / Tile::kHeads / sizes.sequences) *
            Tile::kRows) {}

  /// `given` comes from data. Nothing outside the table is read, whatever it is.
  INGOT_INLINE void start_at(int64 given, const PagedSizes& sizes) {
    const int room = sizes.pages > 0 ? sizes.table_length * Tile::kPage : 0;
    start = static_cast<int>(least(static_cast<uint64>(given), static_cast<uint64>(room)));
    end = least(position(top + Tile::kRows - 1) + 1, room);
    first = Tile::kWindow > 0 ? most(position(top) + 1 - Tile::kWindow, 0) : 0;
    first_step = quotient(first, Tile::kKeys);
    end_step = quotient(end + Tile::kKeys - 1, Tile::kKeys);
  }

  [[nodiscard]] INGOT_INLINE int token(int row) const {
    return quotient(least(row, rows - 1), Tile::kGroup);
  }
  [[nodiscard]] INGOT_INLINE int query_head(int row) const {
    return head * Tile::kGroup + modulo(row, Tile::kGroup);
  }
  [[nodiscard]] INGOT_INLINE int position(int row) const { return start + token(row); }

  int rows;
  int tile;
  int split;
  int head;
  int sequence;
  int top;
  int start = 0;
  int first = 0;  ///< Of the keys that any of its rows sees.
  int end = 0;
  int first_step = 0;
  int end_step = 0;
};

/// Caps a step's scores, and hides those that their rows do not see.
template <class Tile>
INGOT_INLINE void mask_scores(typename Tile::Scores& scores, const PagedJob<Tile>& job, int step,
                              float factor) {
  constexpr int kCount = 2 * Tile::kKeyTiles;
  const int left = step * Tile::kKeys;
  const bool is_at_edge = left + Tile::kKeys - 1 > job.position(job.top) ||
                          (Tile::kWindow > 0 && left < job.end - Tile::kWindow);
#pragma unroll
  for (int eighth = 0; eighth < 2 * Tile::kTilesM; ++eighth) {
    const auto score = [&](int i) -> float& { return in_run(scores[eighth / 2], eighth % 2, i); };
    if constexpr (Tile::kHasCap) {
#pragma unroll
      for (int i = 0; i < kCount; ++i) score(i) = 2 * fast::sigmoid(2 * factor * score(i)) - 1;
    }
    if (!is_at_edge) continue;
    const int own = job.position(job.top + Tile::warp_row() + eighth * 8 + lane_row());
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      const int behind = own - (left + i / kRun * kRunGroup + lane_run() * kRun + i % kRun);
      if (behind < 0 || (Tile::kWindow > 0 && behind >= Tile::kWindow)) score(i) = minus_infinity();
    }
  }
}

/// The last of a tile's blocks to arrive joins their parts, a row in each warp. A split always has
/// the same place in a sum, and one that is idle adds nothing. finish(row, pair, part) takes each
/// result.
template <class Tile, class Parts, class Finish>
INGOT_INLINE void join_parts(const PagedJob<Tile>& job, int splits, int active, float slope,
                             unsigned* counter, const Parts& parts_of, const Finish& finish) {
  constexpr int kQuads = Tile::kWidth / 4;
  constexpr int kMostSplits = 64;
  constexpr int kAtOnce = 18;
  if (!from_first_thread([&] { return count_arrival(counter, active - 1) == active - 1U; })) return;
  const int first = modulo(job.first_step, splits);
  const int wrapped = most(first + active - splits, 0);
  const auto nth_active = [&](int nth) { return nth < wrapped ? nth : first + nth - wrapped; };
  const int warp = thread_index() / 32;
  const auto weight_of = [&](int split) -> unsigned {
    return ((warp + 1) * kMostSplits + split) * sizeof(float);
  };

  // Leaves each split's weight in shared memory, and gives the row's peak and total.
  const auto weigh = [&](int row) {
    Float4 statistics[kMostSplits / 32];
    Vector<float, 1> peak{minus_infinity()};
#pragma unroll
    for (int i = 0; i < kMostSplits / 32; ++i) {
      const int split = 32 * i + lane_index();
      const bool is_active =
          split < wrapped || (split >= first && split < first + active - wrapped);
      statistics[i] = is_active ? read_coherent(parts_of(row, split) + kQuads)
                                : Float4{minus_infinity(), 0, 0, 0};
    }
#pragma unroll
    for (const Float4& own : statistics) peak.at[0] = ::fmaxf(peak.at[0], own.at[0]);
    reduce_in_team<32, 1>(peak, 0, [](float a, float b) { return ::fmaxf(a, b); });
    const float base = peak.at[0] == minus_infinity() ? 0 : peak.at[0];
    Vector<float, 1> total = {};
    sync_warp();
#pragma unroll
    for (int i = 0; i < kMostSplits / 32; ++i) {
      const float weight = approximate_exp2((statistics[i].at[0] - base) * slope);
      write_shared(weight_of(32 * i + lane_index()), weight);
      total.at[0] += rounded_product(statistics[i].at[1], weight);
    }
    sync_warp();
    reduce_in_team<32, 1>(total, 0, [](float a, float b) { return a + b; });
    return SoftmaxPart{peak.at[0], total.at[0]};
  };

  constexpr int kInRow = (kQuads + 31) / 32;
#pragma unroll 1
  for (int item = warp; item < least(job.rows - job.top, Tile::kRows) * kInRow;
       item += Tile::kWarps) {
    const int row = job.top + item / kInRow;
    const int quad = item % kInRow * 32 + lane_index();
    SoftmaxPart whole;
    Float4 sums = {};
#pragma unroll 1
    for (int done = 0; done < active; done += kAtOnce) {
      Float4 parts[kAtOnce] = {};
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i) {
        if (done + i < active && quad < kQuads)
          parts[i] = read_coherent(parts_of(row, nth_active(done + i)) + quad);
      }
      if (done == 0) whole = weigh(row);
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i) {
        const auto weight = read_shared<float>(weight_of(nth_active(least(done + i, active - 1))));
#pragma unroll
        for (int j = 0; j < 4; ++j) sums.at[j] = ::fmaf(parts[i].at[j], weight, sums.at[j]);
      }
    }
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      if (quad < kQuads)
        finish(row, 2 * quad + i, {whole.peak, whole.total, {sums.at[2 * i], sums.at[2 * i + 1]}});
    }
  }
}

/// q(sequence, token, head, piece), and k and v(slot, head, piece), give a Piece or its elements.
/// epilogue(sequence, token, head, pair, results) stores two features.
template <class Config, template <class> class Products, class Index, class Q, class K, class V,
          class Pages, class Starts, class Sinks, class Epilogue>
INGOT_INLINE void paged_attention(const PagedSizes& sizes, const Scratch& scratch, const Q& q,
                                  const K& k, const V& v, const Pages& pages, const Starts& starts,
                                  const Sinks& sinks, const Epilogue& epilogue) {
  using Tile = AttentionTile<Config>;
  PagedJob<Tile> job(scratch.block, sizes);
  wait_for_inputs();
  job.start_at(starts(job.sequence), sizes);
  const int active = most(least(job.end_step - job.first_step, sizes.splits), 1);
  const int turn =
      modulo(job.split + sizes.splits - modulo(job.first_step, sizes.splits), sizes.splits);
  if (turn >= active) return;

  const auto or_zeros = [](auto from, bool is_valid) {
    if constexpr (kIsSame<decltype(from), Piece>) {
      return Piece{from.address, from.is_valid && is_valid};
    } else {
      return is_valid ? narrow_vector<typename Tile::Element>(from) : Words<4>{};
    }
  };
  const auto fetch = [&](int step, int stage) {
    if (step < job.end_step) {
      const int left = step * Tile::kKeys;
      const Index page =
          least(static_cast<uint64>(pages(job.sequence, quotient(left, Tile::kPage))),
                sizes.pages - 1ULL);
      const auto rows_of = [&](const auto& cache) {
        return [&](int slot, int piece) {
          const int key = column_in_slot(slot);
          return or_zeros(
              cache(page * Tile::kPage + modulo(left, Tile::kPage) + key, job.head, piece),
              left + key < job.end);
        };
      };
      Tile::Keys::template copy<Tile::kThreads, 64, Route::PastL1>(Tile::keys_at(stage),
                                                                   rows_of(k));
      Tile::Values::template copy<Tile::kThreads, 64, Route::PastL1>(Tile::values_at(stage),
                                                                     rows_of(v));
    }
    commit_copies();
  };
  Tile::Queries::template copy<Tile::kThreads>(0, [&](int place, int piece) {
    const int row = job.top + place;
    return or_zeros(q(job.sequence, job.token(row), job.query_head(row), piece), row < job.rows);
  });

  const float slope = (Tile::kHasCap ? sizes.cap : sizes.scale) * kLog2E;
  const bool is_idle = Tile::kSplitsKeys && job.top + Tile::warp_row() >= job.rows;
  typename Tile::Rows rows;
  with_sums_that_hold<Tile::kHalfSums>([&](auto in_half) {
#pragma unroll
    for (int i = 0; i < Tile::kTilesM; ++i) rows[i] = {};
    fetch(job.first_step + turn, 0);
    typename Tile::Scores scores;
#pragma unroll 1
    for (int step = job.first_step + turn, stage = 0; step < job.end_step;
         step += sizes.splits, ++stage) {
      const auto fetch_next = [&] { fetch(step + sizes.splits, stage + 1); };
      if constexpr (Tile::kSplitsKeys) {
        wait_for_copies<0>();
        sync_block();
        fetch_next();
        if (is_idle) continue;
        Products<Tile>::multiply(scores, Tile::keys_at(stage));
      } else {
        Products<Tile>::score(scores, Tile::keys_at(stage), fetch_next);
      }
      mask_scores<Tile>(scores, job, step, Tile::kHasCap ? sizes.scale / sizes.cap : 0);
#pragma unroll
      for (int i = 0; i < Tile::kTilesM; ++i) rows[i].template weigh<false>(scores[i], slope);
      Tile::template mix<Products<Tile>>(rows, scores, Tile::values_at(stage), in_half);
    }
    return !decltype(in_half)::kValue || !Tile::have_overflowed(rows);
  });
  wait_for_copies<0>();

  const auto finish = [&](int row, int pair, SoftmaxPart whole) {
    const float sink = sinks(job.query_head(row));
    if (sink != minus_infinity()) whole.add({sink * kLog2E / slope, 1, {}}, slope);
    const float share = approximate_reciprocal(whole.total);
    epilogue(job.sequence, job.token(row), job.query_head(row), pair,
             Vector<float, 2>{whole.sums.at[0] * share, whole.sums.at[1] * share});
  };
  // A part is a row's sums, and then its peak and its total.
  const auto parts_of = [&](int row, int split) {
    const uint64 rows_before =
        static_cast<uint64>(job.sequence * Tile::kHeads + job.head) * job.rows + row;
    return scratch.workspace + (rows_before * sizes.splits + split) * (Tile::kWidth / 4 + 1);
  };
  const bool is_alone = !Tile::kSplitsKeys || active == 1;
#pragma unroll
  for (int eighth = 0; eighth < 2 * Tile::kTilesM; ++eighth) {
    auto& own = rows[eighth / 2];
    const int row = job.top + Tile::warp_row() + eighth * 8 + lane_row();
    const float peak = own.peak[eighth % 2];
    const float total = own.total_of(eighth % 2);
    if (row >= job.rows) continue;
    if (!is_alone && lane_run() == 0)
      write(parts_of(row, job.split) + Tile::kWidth / 4, Float4{peak, total, 0, 0});
#pragma unroll
    for (int j = 0; j < Tile::kValueTiles; ++j) {
      const Vector<float, 2> sums{own.sums[j].at[eighth % 2 * 2],
                                  own.sums[j].at[eighth % 2 * 2 + 1]};
      const int pair = 4 * j + lane_run();
      if (is_alone) {
        finish(row, pair, {peak, total, sums});
      } else {
        write(reinterpret_cast<Vector<float, 2>*>(parts_of(row, job.split)) + pair, sums);
      }
    }
  }
  if (!is_alone)
    join_parts(job, sizes.splits, active, slope, scratch.counters + job.tile, parts_of, finish);
}

}  // namespace ingot
