// A layout for shared memory that suits rows of any length, read from any row on.
#pragma once

#include "math.cuh"

namespace ingot {

/// The first pieces of all rows, then their second pieces, and so on. So a piece of eight rows is
/// 128 adjacent bytes, as tensor cores read it. A row is filled with zeros to whole slices of two.
template <int kRows, int kRowBytes>
struct ByPieces {
  static constexpr int kSlices = (kRowBytes + 31) / 32;
  static constexpr int kPieces = 2 * kSlices;
  /// An odd number of pieces, so that those of one row are in different banks.
  static constexpr int kPitch = (kRows | 1) * 16;
  static constexpr int kBytes = kPieces * kPitch;

  static INGOT_INLINE unsigned offset(unsigned row, unsigned piece) {
    return piece * kPitch + row * 16;
  }

  /// Starts to copy `source(row, piece)` for all of them, as one of `kThreads` threads.
  template <int kThreads, int kUnrolled = 64, class Source>
  static INGOT_INLINE void copy(unsigned start, const Source& source) {
    constexpr bool kKeepsPiece = kThreads % kPieces == 0;
    const unsigned thread = thread_index() % kThreads;
#pragma unroll kUnrolled
    for (unsigned first = 0; first < kRows * kPieces; first += kThreads) {
      const unsigned row =
          kKeepsPiece ? first / kPieces + thread / kPieces : (first + thread) / kPieces;
      const unsigned piece = (kKeepsPiece ? thread : first + thread) % kPieces;
      if (first + kThreads > kRows * kPieces && row >= kRows) continue;
      Piece from = source(row, piece);
      if (kRowBytes % 32 != 0 && piece == kPieces - 1) from.is_valid = false;
      copy_async(start + offset(row, piece), from);
    }
  }
};

}  // namespace ingot
