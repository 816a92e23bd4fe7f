// A thread's copies to shared memory, spread over the beats of a step of a main loop.
#pragma once

#include "math.cuh"

namespace ingot {

struct Beat {
  int index = 0;
  int count = 1;

  [[nodiscard]] constexpr bool is_last() const { return index == count - 1; }
};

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

/// source(i) gives a Piece, or starts loads and gives a function that makes something of them.
/// destination(i) gives a Destination.
///
/// This gives a function of (start, beat), to be called for each beat. Asynchronous copies start
/// in all but the last. What goes through registers is loaded now, and stored in the last.
template <int kCount, int kNext = 0, class Source, class Place>
INGOT_INLINE auto begin_copies(const Source& source, const Place& destination, bool is_wanted) {
  if constexpr (kIsAsync<decltype(source(0))>) {
    return [=](unsigned start, Beat beat) {
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        const Destination to = destination(i);
        if (beat.index == i * (beat.count - 1) / kCount)
          copy_async(start + to.offset, source(i), is_wanted && to.exists);
      }
    };
  } else if constexpr (kNext == kCount) {
    return [](unsigned, Beat) {};
  } else {
    const auto loaded = start_load(source(kNext));
    const auto rest = begin_copies<kCount, kNext + 1>(source, destination, is_wanted);
    return [=](unsigned start, Beat beat) {
      const Destination to = destination(kNext);
      if (beat.is_last() && is_wanted && to.exists) write_shared(start + to.offset, loaded());
      rest(start, beat);
    };
  }
}

}  // namespace ingot
