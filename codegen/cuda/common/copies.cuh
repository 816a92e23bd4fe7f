// A thread's copies to shared memory in one step of a main loop, with no branch among them.
#pragma once

#include "math.cuh"

namespace ingot {

struct Destination {
  unsigned offset;
  bool exists;  ///< A thread may have one copy fewer than others.
};

/// Without cp.async, a Piece goes through registers too.
template <class From>
constexpr bool kIsAsync = INGOT_HAS_CP_ASYNC && kIsSame<From, Piece>;

INGOT_INLINE auto start_load(Piece from) {
  return [words = load_piece(from)] { return words; };
}
template <class Loaded>
INGOT_INLINE Loaded start_load(const Loaded& from) {
  return from;
}

/// Several are an aligned group of a swizzled row.
template <class T>
INGOT_INLINE void write_pieces(unsigned offset, const T& value) {
  if constexpr (sizeof(T) <= 16) {
    write_shared(offset, value);
  } else {
    const auto pieces = bit_cast<Vector<Words<4>, sizeof(T) / 16>>(value);
#pragma unroll
    for (unsigned i = 0; i < sizeof(T) / 16; ++i) write_shared(offset ^ 16 * i, pieces.at[i]);
  }
}

/// source(i) gives a Piece, or starts loads and gives a function that makes something of them.
/// destination(i) gives a Destination.
///
/// What goes through registers is loaded now. This gives a function of the offset of the whole,
/// which stores that, or else starts the asynchronous copies.
template <int kCount, int kNext = 0, class Source, class Place>
INGOT_INLINE auto begin_copies(const Source& source, const Place& destination, bool is_wanted) {
  if constexpr (kIsAsync<decltype(source(0))>) {
    return [=](unsigned start) {
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        const Destination to = destination(i);
        copy_async<Route::ThroughL1>(start + to.offset, source(i), is_wanted && to.exists);
      }
    };
  } else if constexpr (kNext == kCount) {
    return [](unsigned) {};
  } else {
    const auto loaded = start_load(source(kNext));
    const auto rest = begin_copies<kCount, kNext + 1>(source, destination, is_wanted);
    return [=](unsigned start) {
      const Destination to = destination(kNext);
      if (is_wanted && to.exists) write_pieces(start + to.offset, loaded());
      rest(start);
    };
  }
}

}  // namespace ingot
