// Attention whose threads fetch its operands, a piece each.
#pragma once

#include "attention_rows.cuh"

namespace ingot {

/// `Products` has `score`, which waits for a stage, calls a function once the other is free, and
/// multiplies; and `mix`. q, k and v take (batch, row, piece) and give a Piece.
template <class Config, template <class> class Products, class Index, class Q, class K, class V,
          class Spans, class Bias, class Epilogue>
INGOT_INLINE void attention(const AttentionSizes<Index>& sizes, unsigned tiles,
                            const Scratch& scratch, const Q& q, const K& k, const V& v,
                            const Spans& spans, const Bias& bias, const Epilogue& epilogue) {
  using Tile = AttentionTile<Config>;
  static_assert(Tile::kKeyRun == kRun);
  wait_for_inputs();
  // Spare windows have barriers to attend, so they repeat the last tile and store nothing.
  const unsigned place = scratch.block * Tile::kWindows + Tile::window();
  const unsigned tile = Tile::kWindows == 1 ? place : least(place, tiles - 1);
  const auto job = place_job<Tile>(tile, sizes, spans);
  const auto fetch = [&](int step) {
    const auto rows_of = [&](const auto& operand) {
      return [&](int slot, int piece) {
        const Index key = static_cast<Index>(step) * Tile::kKeys + column_in_slot(slot);
        Piece from = operand(job.batch, key, piece);
        if (sizes.keys % kKeysInRound<Tile> != 0 && key >= sizes.keys) from.is_valid = false;
        return from;
      };
    };
    Tile::Keys::template copy<Tile::kThreads>(Tile::keys_at(step), rows_of(k), step < job.end_step);
    Tile::Values::template copy<Tile::kThreads>(Tile::values_at(step), rows_of(v),
                                                step < job.end_step);
    commit_copies();
  };

  Tile::Queries::template copy<Tile::kThreads>(Tile::queries_at(), [&](int row, int piece) {
    return q(job.batch, clamp_to<Tile::kRows>(job.top + row, sizes.queries), piece);
  });
  const auto score = [&](auto& products, int step) {
    Products<Tile>::score(products, Tile::keys_at(step), [&] { fetch(step + 1); });
  };
  const auto mix = [](auto& rows, const auto& weights, int step, auto in_half) {
    Tile::template mix<Products<Tile>>(rows, weights, Tile::values_at(step), in_half);
  };
  typename Tile::Scores scores;
  attend<Tile>(
      job, sizes, scratch, scores, [&] { fetch(job.first_step); }, score, mix,
      [](auto& /*rows*/) {}, bias,
      [&](Index batch, Index row, Index pair, bool is_inside) {
        return epilogue(batch, row, pair, is_inside && tile == place);
      });
  wait_for_copies<0>();
}

}  // namespace ingot
