// Attention on sm_90a, fed by TMA. One warpgroup has the tensor cores while the others work on
// their softmax. With `kOverlaps` they take strict turns, and each starts the next step's scores
// ahead of this step's values, so that its own softmax runs beside that product.
#pragma once

#include "attention_rows.cuh"
#include "attention_warpgroups.cuh"
#include "pipeline.cuh"

namespace ingot {

/// Rows of any width, as boxes one after another.
template <int kRows, int kWidth>
struct Boxes {
  static constexpr int kCount = (kWidth + kBoxWidth - 1) / kBoxWidth;
  static constexpr int kPitch = kRows * kBoxRowBytes;
  static constexpr int kBytes = kCount * kPitch;

  /// What to add to a descriptor to reach these 16 features.
  static INGOT_INLINE unsigned slice(int i) { return i / 4 * (kPitch / 16) + i % 4 * 2; }

  template <class Source>
  static INGOT_INLINE void copy(unsigned to, unsigned barrier, const Source& source) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) source(i, to + i * kPitch, barrier);
  }
};

/// Shared memory has the queries, a ring of stages of keys and values, and their barriers. A
/// block's steps are its fills, from zero. `Config` also has kStages, kProducers and kOverlaps.
template <class Config>
struct PipelinedTile : AttentionTile<Config> {
  using Base = AttentionTile<Config>;
  using Queries = Boxes<Base::kRows, Base::kDepth>;
  using Keys = Boxes<Base::kKeys, Base::kDepth>;
  using Values = Boxes<Base::kKeys, Base::kWidth>;
  static constexpr int kStageBytes = Keys::kBytes + Values::kBytes;
  static constexpr unsigned kWarpgroups = Base::kWarps / 4;
  using Stages = Ring<Base::kStages, Queries::kBytes + Base::kStages * kStageBytes>;

  static INGOT_INLINE unsigned keys_of(unsigned fill) {
    return Queries::kBytes + Stages::stage(fill) * kStageBytes;
  }
  static INGOT_INLINE uint64 describe_values(unsigned fill) {
    return describe_rows<kBoxRowBytes, Values::kPitch>(keys_of(fill) + Keys::kBytes);
  }
  static INGOT_INLINE unsigned turn_of(unsigned warpgroup) { return Stages::kEnd + 8 * warpgroup; }

  static INGOT_INLINE void start_scores(typename Base::Scores& scores, unsigned warpgroup,
                                        unsigned fill) {
    using Key = typename Base::Key;
    const uint64 queries = describe_rows<kBoxRowBytes>(warpgroup * 64 * kBoxRowBytes);
    const uint64 keys = describe_rows<kBoxRowBytes>(keys_of(fill));
    warpgroup_mma<Key, 0>(scores[0], queries, keys);
#pragma unroll
    for (int i = 1; 16 * i < Base::kDepth; ++i)
      warpgroup_mma<Key>(scores[0], queries + Queries::slice(i), keys + Keys::slice(i));
    commit_products();
  }
};

// The two ways to consume the stages. Each gives `run` what `attend` needs of it.

template <class Tile, class Run>
INGOT_INLINE void consume_in_order(const AttentionJob<int>& job, const Run& run) {
  const unsigned own = warpgroup_index();
  typename Tile::Scores scores;
  const auto score = [&](auto& /*scores*/, int step) {
    Tile::Stages::wait(step - job.first_step);
    begin_products();
    Tile::start_scores(scores, own, step - job.first_step);
    wait_for_products<0>();
    pin(scores[0]);
  };
  const auto mix = [&](auto& rows, const auto& weights, int step, auto /*in_half*/) {
    rows[0].catch_up();
    mix_by_warpgroup<Tile>(rows, weights, Tile::describe_values(step - job.first_step),
                           kBoxRowBytes);
    Tile::Stages::release(step - job.first_step);
  };
  run(scores, score, mix, [](auto& /*rows*/) {});
}

template <class Tile, class Run>
INGOT_INLINE void consume_overlapped(const AttentionJob<int>& job, const Run& run) {
  const unsigned own = warpgroup_index();
  const unsigned fills = job.end_step - job.first_step;
  typename Tile::Scores scores;
  if (fills > 0) Tile::Stages::wait(0);
  begin_products();
  Tile::start_scores(scores, own, 0);
  wait_for_products<0>();
  const auto finish = [](auto& rows) {
    wait_for_products<0>();
    pin(rows[0].sums);
  };
  const auto mix = [&](auto& rows, const auto& weights, int step, auto /*in_half*/) {
    const unsigned fill = step - job.first_step;
    pin(scores[0]);
    finish(rows);
    if (fill > 0) Tile::Stages::release(fill - 1);
    rows[0].catch_up();
    const WarpgroupWeights<Tile> operand(weights);
    // The last step makes its own scores again, so that no branch lies between the products.
    const unsigned next = least(fill + 1, fills - 1);
    Tile::Stages::wait(next);
    wait_for_phase(Tile::turn_of(own), own == 0 ? fill - 1 : fill);
    pin(rows[0].sums);
    begin_products();
    Tile::start_scores(scores, own, next);
    operand.start_mixing(rows, Tile::describe_values(fill), kBoxRowBytes);
    if (lane_index() == 0) arrive(Tile::turn_of((own + 1) % Tile::kWarpgroups));
    wait_for_products<1>();
  };
  run(scores, [&](auto& /*scores*/, int /*step*/) { pin(scores[0]); }, mix, finish);
}

/// q, k and v are Matrices; the last two, if lanes have whole runs of keys, by (batch, group).
template <class Config, class Q, class K, class V, class Spans, class Bias, class Epilogue>
INGOT_INLINE void pipelined_attention(const AttentionSizes<int>& sizes, const Scratch& scratch,
                                      const Q& q, const K& k, const V& v, const Spans& spans,
                                      const Bias& bias, const Epilogue& epilogue) {
  using Tile = PipelinedTile<Config>;
  using Stages = typename Tile::Stages;

  const auto set_up = [&] {
    prefetch_map(q.map);
    prefetch_map(k.map);
    prefetch_map(v.map);
    Stages::set_up(Tile::kWarps);
    for (unsigned i = 0; Tile::kOverlaps && i < Tile::kWarpgroups; ++i)
      set_up_barrier(Tile::turn_of(i), 4);
  };

  const auto keys_from = [&](const auto& operand, int batch, int first) {
    if constexpr (Tile::kKeyRun == kRun) {
      return [&, batch, first](int box, unsigned to, unsigned barrier) {
#pragma unroll
        for (int key = 0; key < Tile::kKeys; key += kRunGroup) {
          const int group = quotient(clamp_to<Tile::kKeys>(first + key, sizes.keys), kRunGroup);
          copy_box(to + key * kBoxRowBytes, barrier, operand.map, box * kBoxWidth, 0, 0, 0,
                   operand.start(batch, group));
        }
      };
    } else {
      return operand.rows_from(batch, first);
    }
  };

  // The queries come with the first keys.
  const auto produce = [&] {
    wait_for_inputs();
    const auto job = place_job<Tile>(scratch.block, sizes, spans);
#pragma unroll 1
    for (int step = job.first_step, fill = 0; step < job.end_step; ++step, ++fill) {
      const unsigned barrier = Stages::full(fill);
      const unsigned keys = Tile::keys_of(fill);
      Stages::begin_fill(fill, Tile::kStageBytes + (fill == 0 ? Tile::Queries::kBytes : 0));
      if (fill == 0) Tile::Queries::copy(0, barrier, q.rows_from(job.batch, job.top));
      Tile::Keys::copy(keys, barrier, keys_from(k, job.batch, step * Tile::kKeys));
      Tile::Values::copy(keys + Tile::Keys::kBytes, barrier,
                         keys_from(v, job.batch, step * Tile::kKeys));
    }
  };

  const auto consume = [&] {
    wait_for_inputs();
    const auto job = place_job<Tile>(scratch.block, sizes, spans);
    const auto run = [&](auto& scores, const auto& score, const auto& mix, const auto& finish) {
      attend<Tile>(job, sizes, scratch, scores, [] {}, score, mix, finish, bias, epilogue);
    };
    if constexpr (Tile::kOverlaps) {
      consume_overlapped<Tile>(job, run);
    } else {
      consume_in_order<Tile>(job, run);
    }
  };

  take_roles<Tile::kThreads, Tile::kProducers>(set_up, produce, consume);
}

}  // namespace ingot
