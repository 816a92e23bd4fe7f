// Layouts for shared memory that suit rows of any length, read from any row on.
#pragma once

#include "copies.cuh"

namespace ingot {

/// Rows are filled with zeros to whole slices of two pieces. An odd pitch puts one piece of eight
/// rows, and the pieces of one row, in different banks.
///
/// Row after row is much the quicker to fill. But wgmma wants a piece of eight rows in 128 adjacent
/// bytes, so `kByPieces` has the first pieces of all rows, then their second pieces, and so on.
template <int kRows, int kRowBytes, bool kByPieces>
struct SharedRows {
  static constexpr int kPieces = (kRowBytes + 31) / 32 * 2;
  static constexpr int kPitch = ((kByPieces ? kRows : kPieces) | 1) * 16;
  static constexpr int kBytes = (kByPieces ? kPieces : kRows) * kPitch;

  static INGOT_INLINE unsigned offset(unsigned row, unsigned piece) {
    return kByPieces ? piece * kPitch + row * 16 : row * kPitch + piece * 16;
  }

  /// Starts to copy `source(row, piece)` for all of them, as one of `kThreads` threads. That is a
  /// Piece, its very words, or a function that gives those.
  template <int kThreads, int kUnrolled = 64, Route kRoute = Route::ThroughL1, class Source>
  static INGOT_INLINE void copy(unsigned start, const Source& source, bool is_wanted = true) {
    constexpr bool kKeepsPiece = kThreads % kPieces == 0;
    const unsigned thread = thread_index() % kThreads;
#pragma unroll kUnrolled
    for (unsigned first = 0; first < kRows * kPieces; first += kThreads) {
      const unsigned row =
          kKeepsPiece ? first / kPieces + thread / kPieces : (first + thread) / kPieces;
      const unsigned piece = (kKeepsPiece ? thread : first + thread) % kPieces;
      const bool exists = is_wanted && (first + kThreads <= kRows * kPieces || row < kRows);
      using From = decltype(source(row, piece));
      if constexpr (kIsSame<From, Piece>) {
        copy_async<kRoute>(start + offset(row, piece), read(source, row, piece), exists);
      } else if constexpr (kIsSame<From, Words<4>>) {
        static_assert(kRowBytes % 32 == 0);
        if (exists) write_shared(start + offset(row, piece), source(row, piece));
      } else {
        if (exists) write_shared(start + offset(row, piece), source(row, piece)());
      }
    }
  }

  /// The same by begin_copies, for a `source` that may be read in any row.
  template <int kThreads, class Source>
  static INGOT_INLINE auto begin_copy(const Source& source, bool is_wanted) {
    constexpr unsigned kAll = kRows * kPieces;
    const auto place = [](int i) { return i * kThreads + thread_index(); };
    const auto exists = [=](int i) { return (i + 1) * kThreads <= kAll || place(i) < kAll; };
    return begin_copies<(kAll + kThreads - 1) / kThreads>(
        [=](int i) { return read(source, exists(i) ? place(i) / kPieces : 0, place(i) % kPieces); },
        [=](int i) {
          return Destination{offset(place(i) / kPieces, place(i) % kPieces), exists(i)};
        },
        is_wanted);
  }

 private:
  /// Only a Piece can be the zeros at the end of a row.
  template <class Source>
  static INGOT_INLINE auto read(const Source& source, unsigned row, unsigned piece) {
    auto from = source(row, piece);
    if constexpr (kRowBytes % 32 != 0) from.is_valid = from.is_valid && piece != kPieces - 1;
    return from;
  }
};

}  // namespace ingot
