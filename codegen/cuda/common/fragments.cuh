// What a warp holds of matrices.
//
// Sums come in tiles of 16 rows by 8 columns, of which lane 4g + t has rows g and g + 8, and
// columns 2t and 2t + 1. Columns are the rows of the second operand in shared memory, and these
// may lie in any order. Ours gives the lane, from four tiles side by side, columns 8t to 8t + 7:
// one 16-byte vector, with no trip through shared memory.
#pragma once

#include "epilogue.cuh"
#include "nibbles.cuh"

namespace ingot {

constexpr int kRun = 8;              ///< The adjacent columns that a lane has.
constexpr int kRunGroup = 4 * kRun;  ///< The columns of four tiles.

INGOT_INLINE int lane_index() { return thread_index() % 32; }
INGOT_INLINE int lane_row() { return lane_index() / 4; }
INGOT_INLINE int lane_run() { return lane_index() % 4; }

/// The last row or column, or if none of a tile of `kTile` can be past the edge, the largest Index.
/// Asked within a loop, this would have the optimizer make two of that loop.
template <int kTile, class Index>
INGOT_INLINE Index edge_of(Index size) {
  return size % kTile == 0 ? static_cast<Index>(~0ULL >> (65 - 8 * sizeof(Index))) : size - 1;
}

/// Rows and columns past the edge repeat the last, so that no load needs a test.
template <int kTile, class Index>
INGOT_INLINE Index clamp_to(Index index, Index size) {
  return size % kTile == 0 ? index : least(index, size - 1);
}

/// Or they are zeros, if `read(index)` gives a Piece. All blocks would else ask for the one line of
/// L2 many times over, and wait their turns.
template <int kTile, class Index, class Read>
INGOT_INLINE auto read_within(Index index, Index size, const Read& read) {
  if constexpr (kIsSame<decltype(read(index)), Piece>) {
    const Piece piece = read(index);
    return Piece{piece.address, all_of(piece.is_valid, (size % kTile == 0) | (index < size))};
  } else {
    return read(clamp_to<kTile>(index, size));
  }
}

/// The column that belongs in this row of shared memory. Narrow tiles have runs of 4 or 2.
template <unsigned kLength = kRun>
INGOT_INLINE int column_in_slot(unsigned slot) {
  constexpr unsigned kTileBits = 4 * kLength - 8;
  return (slot & ~(kTileBits | 6U)) | (slot & 6U) * (kLength / 2) | (slot & kTileBits) >> 2;
}

/// Element `i` of this lane's run in the upper or lower half of four tiles.
template <class Sum>
INGOT_INLINE auto& in_run(Sum* tiles, int lower, int i) {
  return tiles[i / 2].at[2 * lower + i % 2];
}

template <int kCount, class T>
INGOT_INLINE Vector<T, kCount> run_of(const Vector<T, 4>* tiles, int lower) {
  Vector<T, kCount> values;
#pragma unroll
  for (int i = 0; i < kCount; ++i) values.at[i] = in_run(tiles, lower, i);
  return values;
}

/// Stores the sums of a run's blocks of `kColumns`, over the eight rows that the warp has of it.
template <int kColumns, class Index>
INGOT_INLINE void store_totals(float* buffer, const Vector<Index, kRun>& offsets,
                               const Vector<float, kRun>& terms, const Vector<bool, kRun>& guards) {
  static_assert(kColumns == kRun || 2 * kColumns == kRun);
  const float left = (terms.at[0] + terms.at[1]) + (terms.at[2] + terms.at[3]);
  const float right = (terms.at[4] + terms.at[5]) + (terms.at[6] + terms.at[7]);
  // With two blocks, odd rows take on the right one.
  const bool is_right = kColumns < kRun && lane_row() % 2 == 1;
  const auto exchange = [](float x, int mask) {
    return real(shuffle_xor(bit_cast<unsigned>(x), mask));
  };
  float total = kColumns == kRun ? left + right : is_right ? right : left;
  total += exchange(kColumns == kRun ? total : is_right ? left : right, 4);
  total += exchange(total, 8);
  total += exchange(total, 16);
  store(buffer + (is_right ? offsets.at[4] : offsets.at[0]), total,
        lane_row() < kRun / kColumns && (is_right ? guards.at[4] : guards.at[0]));
}

/// Where this lane points for load_matrices to give 16 rows by two pieces as the first operand
/// of one mma, or as the second operands of two.
INGOT_INLINE int first_operand_row() { return lane_index() % 16; }
INGOT_INLINE int first_operand_piece() { return lane_index() / 16; }
INGOT_INLINE int second_operand_row() { return lane_index() % 8 + lane_index() / 16 * 8; }
INGOT_INLINE int second_operand_piece() { return lane_index() / 8 % 2; }

template <class T>
INGOT_INLINE Words<4> load_operand(unsigned offset, bool is_lone_tile = false) {
  Words<4> words = is_lone_tile ? load_two_matrices(offset) : load_matrices(offset);
  if constexpr (kIsSame<T, float>) {
#pragma unroll
    for (unsigned& word : words.at) word = round_to_tf32(word);
  }
  return words;
}

/// One tile of the first operand, by all the second's.
template <class T, class Sum, int kTiles>
INGOT_INLINE void multiply_row(Sum (&sums)[kTiles], const Words<4>& a, const Words<4>* pairs) {
#pragma unroll
  for (int j = 0; j < kTiles; ++j)
    mma<T>(sums[j], a, pairs[j / 2].at[j % 2 * 2], pairs[j / 2].at[j % 2 * 2 + 1]);
}

}  // namespace ingot
