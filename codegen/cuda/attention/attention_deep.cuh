// Attention on tensor cores, for heads that are too large to stay in shared memory, or whose size
// is not known.
#pragma once

#include "attention_slabs.cuh"
#include "attention_warps.cuh"

namespace ingot {

/// `Config` is as AttentionTile's, with the depth of one slab.
template <class Config>
struct TensorCoreSlabs : AttentionTile<Config> {
  using Tile = AttentionTile<Config>;
  using Products = WarpProducts<Tile>;
  static_assert(Tile::Keys::kPitch == kSlabPitch);
  static constexpr int kValuePieces = Tile::Values::kPieces;
  static constexpr int kValuePitch = Tile::Values::kPitch;

  static INGOT_INLINE int key_in_slot(int slot) { return column_in_slot(slot); }
  template <class Index>
  static INGOT_INLINE Index pair_of(Index usual) {
    return usual;
  }

  static INGOT_INLINE void score(typename Tile::Scores& scores, unsigned slab, int /*pieces*/) {
    Products::template multiply<true>(scores, slab + Tile::Queries::kBytes, slab);
  }
  static INGOT_INLINE void mix(typename Tile::Rows& rows, const typename Tile::Scores& weights,
                               unsigned slab) {
    Tile::template mix<Products>(rows, weights, slab, Flag<false>{});
  }
};

}  // namespace ingot
