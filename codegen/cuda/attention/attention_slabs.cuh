// Attention whose keys may be of any size, since its operands pass through two stages of shared
// memory in slabs. A step has a slab for each 128 bytes of its queries and keys, and then one for
// its values.
#pragma once

#include "attention_rows.cuh"

namespace ingot {

constexpr int kSlabPieces = 8;
/// A spare piece puts neighbouring queries, and keys, in different banks.
constexpr int kSlabPitch = 16 * (kSlabPieces + 1);

/// from(row, piece) gives a Piece.
template <class Tile, int kRows, int kPieces, class From>
INGOT_INLINE void copy_slab(unsigned start, int pitch, const From& from) {
  constexpr int kAtOnce = Tile::kValueTiles > 16 ? 2 : 4;  // As registers allow.
#pragma unroll kAtOnce
  for (int i = thread_index(); i < kRows * kPieces; i += Tile::kThreads)
    copy_async(start + i / kPieces * pitch + i % kPieces * 16, from(i / kPieces, i % kPieces));
}

/// `Tile` is like AttentionTile, and also has:
///   kValuePieces, kValuePitch    of a value's row in its slab
///   key_in_slot(slot)            the key that belongs in a row of a slab
///   pair_of(usual)               the features that a lane sums, in place of the usual pair
///   score(scores, slab, pieces)  adds the terms of a slab, which has zeros after those pieces
///   mix(rows, weights, slab)
///
/// A key has `pieces`. q, k and v take (batch, row, piece) and give a Piece.
template <class Tile, class Index, class Q, class K, class V, class Spans, class Bias,
          class Epilogue>
INGOT_INLINE void attention_in_slabs(const AttentionSizes<Index>& sizes, int pieces,
                                     const Scratch& scratch, const Q& q, const K& k, const V& v,
                                     const Spans& spans, const Bias& bias,
                                     const Epilogue& epilogue) {
  static_assert(Tile::kKeyRun == kRun);
  constexpr int kKeys = Tile::kKeys;
  constexpr int kStageBytes = most((Tile::kRows + kKeys) * kSlabPitch, kKeys * Tile::kValuePitch);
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
    const auto key = [&](int slot) { return Index{step} * kKeys + Tile::key_in_slot(slot); };
    if (step < job.end_step && first < pieces) {
      copy_slab<Tile, Tile::kRows, kSlabPieces>(filling, kSlabPitch, [&](int row, int i) {
        return piece_of(q, job.top + row, sizes.queries, first + i, pieces);
      });
      copy_slab<Tile, kKeys, kSlabPieces>(
          filling + Tile::kRows * kSlabPitch, kSlabPitch,
          [&](int slot, int i) { return piece_of(k, key(slot), sizes.keys, first + i, pieces); });
    } else if (step < job.end_step) {
      constexpr int kInValue = Tile::kWidth * sizeof(typename Tile::T) / 16;
      copy_slab<Tile, kKeys, Tile::kValuePieces>(filling, Tile::kValuePitch, [&](int slot, int i) {
        return piece_of(v, key(slot), sizes.keys, i, kInValue);
      });
    }
    commit_copies();
  };
  // Waits for the slab that is on its way, and starts this one.
  const auto exchange_for = [&](int step, int first) {
    wait_for_copies<0>();
    sync_block();
    filling = kStageBytes - filling;
    fetch(step, first);
    return kStageBytes - filling;
  };

  const auto score = [&](auto& scores, int step) {
#pragma unroll
    for (int i = 0; i < Tile::kTilesM * kKeys / 8; ++i)
      scores[i % Tile::kTilesM][i / Tile::kTilesM] = {};
#pragma unroll 1
    for (int first = 0; first < pieces; first += kSlabPieces) {
      Tile::score(scores, exchange_for(step, first + kSlabPieces),
                  least(pieces - first, kSlabPieces));
    }
  };
  const auto mix = [&](auto& rows, const auto& weights, int step, Flag<false> /*in_half*/) {
    Tile::mix(rows, weights, exchange_for(step + 1, 0));
  };
  const auto finish = [&](Index batch, Index row, Index pair, bool is_inside) {
    return epilogue(batch, row, Tile::pair_of(pair), is_inside);
  };
  typename Tile::Scores products;
  attend<Tile>(
      job, sizes, scratch, products, [&] { fetch(job.first_step, 0); }, score, mix,
      [](auto& /*rows*/) {}, bias, finish);
  wait_for_copies<0>();
}

}  // namespace ingot
