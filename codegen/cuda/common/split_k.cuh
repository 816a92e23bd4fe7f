// Split-K: several blocks each sum a part of one tile's depth. Each warp leaves its part in the
// workspace, and the last to arrive adds all of them in a fixed order, so that the result does not
// depend on who that was.
#pragma once

#include "intrinsics.cuh"

namespace ingot {

/// Each of `kThreads` threads has `kCount` vectors.
template <int kThreads, int kCount>
class SplitK {
 public:
  INGOT_INLINE SplitK(const Scratch& scratch, unsigned tile, unsigned splits)
      : parts_(scratch.workspace + static_cast<uint64>(tile) * (splits * kCount * kThreads) +
               thread_index()),
        counter_(scratch.counters + tile * (kThreads / 32) + thread_index() / 32),
        last_(splits - 1) {}

  INGOT_INLINE void put(int split, int i, Float4 value) const { write(slot(split, i), value); }
  INGOT_INLINE Float4 get(int split, int i) const { return read_coherent(slot(split, i)); }

  /// Every lane calls this, after its puts.
  INGOT_INLINE bool arrives_last() const {
    sync_warp();
    const bool is_early = thread_index() % 32 != 0 || count_arrival(counter_, last_) != last_;
    sync_warp();
    return !warp_all(is_early);
  }

 private:
  INGOT_INLINE Float4* slot(int split, int i) const {
    return parts_ + (split * kCount + i) * kThreads;
  }

  Float4* parts_;
  unsigned* counter_;
  unsigned last_;
};

/// The same for splits that are groups of one block's threads. It takes over the shared memory.
template <int kThreads, int kCount>
class SplitsInBlock {
 public:
  INGOT_INLINE SplitsInBlock() {
    wait_for_copies<0>();
    sync_block();
  }

  INGOT_INLINE void put(int split, int i, Float4 value) const {
    write_shared(slot(split, i), value);
  }
  INGOT_INLINE Float4 get(int split, int i) const { return read_shared<Float4>(slot(split, i)); }
  INGOT_INLINE bool arrives_last() const {
    sync_block();
    return thread_index() < kThreads;
  }

 private:
  static INGOT_INLINE unsigned slot(int split, int i) {
    return ((split * kCount + i) * kThreads + thread_index() % kThreads) * 16;
  }
};

}  // namespace ingot
