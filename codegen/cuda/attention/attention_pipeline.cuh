// Attention on sm_90a, fed by TMA. Warpgroups drift apart, so that one has the tensor
// cores while the others work on their softmax.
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

/// `Config` also has kStages and kProducers. q, k and v are Matrices; the last two, if lanes have
/// whole runs of keys, by (batch, group).
template <class Config, class Q, class K, class V, class Bias, class Epilogue>
INGOT_INLINE void pipelined_attention(const AttentionSizes<int>& sizes, const Scratch& scratch,
                                      const Q& q, const K& k, const V& v, const Bias& bias,
                                      const Epilogue& epilogue) {
  using Tile = AttentionTile<Config>;
  using T = typename Tile::Key;
  using Queries = Boxes<Tile::kRows, Tile::kDepth>;
  using Keys = Boxes<Tile::kKeys, Tile::kDepth>;
  using Values = Boxes<Tile::kKeys, Tile::kWidth>;
  constexpr int kStageBytes = Keys::kBytes + Values::kBytes;
  using Stages = Ring<Tile::kStages, Queries::kBytes + Tile::kStages * kStageBytes>;
  const auto job = place_job<Tile>(sizes);
  const auto keys_at = [](unsigned fill) {
    return Queries::kBytes + Stages::stage(fill) * kStageBytes;
  };

  const auto set_up = [&] {
    prefetch_map(q.map);
    prefetch_map(k.map);
    prefetch_map(v.map);
    Stages::set_up(Tile::kWarps);
  };

  const auto keys_from = [&](const auto& operand, int first) {
    if constexpr (Tile::kKeyRun == kRun) {
      return [&, first](int box, unsigned to, unsigned barrier) {
#pragma unroll
        for (int key = 0; key < Tile::kKeys; key += kRunGroup) {
          const int group = quotient(clamp_to<Tile::kKeys>(first + key, sizes.keys), kRunGroup);
          copy_box(to + key * kBoxRowBytes, barrier, operand.map, box * kBoxWidth, 0, 0, 0,
                   operand.start(job.batch, group));
        }
      };
    } else {
      return operand.rows_from(job.batch, first);
    }
  };

  // The queries come with the first keys.
  const auto produce = [&] {
    wait_for_inputs();
#pragma unroll 1
    for (int step = job.first_step, fill = 0; step < job.end_step; ++step, ++fill) {
      const unsigned barrier = Stages::full(fill);
      Stages::begin_fill(fill, kStageBytes + (fill == 0 ? Queries::kBytes : 0));
      if (fill == 0) Queries::copy(0, barrier, q.rows_from(job.batch, job.top));
      Keys::copy(keys_at(fill), barrier, keys_from(k, step * Tile::kKeys));
      Values::copy(keys_at(fill) + Keys::kBytes, barrier, keys_from(v, step * Tile::kKeys));
    }
  };

  const auto consume = [&] {
    const uint64 queries = describe_rows<kBoxRowBytes>(warpgroup_index() * 64 * kBoxRowBytes);
    const auto score = [&](typename Tile::Scores& scores, int step) {
      const uint64 keys = describe_rows<kBoxRowBytes>(keys_at(step - job.first_step));
      Stages::wait(step - job.first_step);
      begin_products();
      warpgroup_mma<T, 0>(scores[0], queries, keys);
#pragma unroll
      for (int i = 1; 16 * i < Tile::kDepth; ++i) {
        warpgroup_mma<T>(scores[0], queries + Queries::slice(i), keys + Keys::slice(i));
      }
      commit_products();
      wait_for_products<0>();
      pin(scores[0]);
    };
    const auto mix = [&](auto& rows, const auto& weights, int step) {
      const unsigned values = keys_at(step - job.first_step) + Keys::kBytes;
      mix_by_warpgroup<Tile>(rows, weights, describe_rows<kBoxRowBytes, Values::kPitch>(values),
                             kBoxRowBytes);
      Stages::release(step - job.first_step);
    };
    wait_for_inputs();
    attend<Tile>(job, sizes, scratch, score, mix, bias, epilogue);
  };

  take_roles<Tile::kThreads, Tile::kProducers>(set_up, produce, consume);
}

}  // namespace ingot
