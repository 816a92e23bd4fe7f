// What the kernels of codegen/spec/steering.h are made of.
#pragma once

#include "graph_intrinsics.cuh"
#include "math.cuh"

namespace ingot {

INGOT_INLINE int64 as_size(int64 value) { return least(most(value, int64{0}), int64{1} << 40); }

/// Tells the host which requirement has failed. Each value takes two of the words after `fault`.
template <class... Values>
INGOT_INLINE bool refuse(unsigned* fault, unsigned number, Values... values) {
  [[maybe_unused]] unsigned* word = fault;
  ((write(++word, static_cast<unsigned>(values)),
    write(++word, static_cast<unsigned>(values >> 32))),
   ...);
  write(fault, number);
  return false;
}

/// `instructions` gives whether all its requirements hold. After a failure no branch is entered,
/// and no trip is made.
template <class Instructions, class... Handle>
INGOT_INLINE void steer(const Instructions& instructions, int64* failed, int64* decision,
                        bool is_first, Handle... handle) {
  wait_for_inputs();
  if (thread_index() != 0) return;
  if (is_first) write(failed, int64{0});
  bool goes_in = false;
  if (read(failed) == 0 && !instructions(goes_in)) {
    write(failed, int64{1});
    goes_in = false;
  }
  write(decision, int64{goes_in});
  ((handle != -1 ? set_conditional(handle, goes_in) : void()), ...);
}

/// One of all the threads of a launch, which copy together.
struct Mover {
  int64 thread;
  int64 threads;

  template <int kAlignment>
  INGOT_INLINE void move(uint8* to, const uint8* from, int64 bytes) const {
    using Piece = Vector<uint8, kAlignment>;
    const int64 pieces = bytes / kAlignment;
#pragma unroll 2
    for (int64 i = thread; i < pieces; i += threads)
      write(reinterpret_cast<Piece*>(to) + i, read(reinterpret_cast<const Piece*>(from) + i));
    if (const int64 i = pieces * kAlignment + thread; i < bytes) write(to + i, read(from + i));
  }
};

}  // namespace ingot
