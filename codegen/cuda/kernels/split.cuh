// Several blocks share one tile's sum. Each leaves its part in the workspace, and the last to
// arrive adds all of them in a fixed order, so that the result does not depend on who that was.
#pragma once

#include "intrinsics.cuh"

namespace ingot {

/// Each of `kThreads` threads has `kCount` vectors.
template <int kSplits, int kThreads, int kCount>
class SplitTile {
 public:
  INGOT_INLINE SplitTile(const Scratch& scratch, unsigned tile)
      : parts_(scratch.workspace + static_cast<uint64>(tile) * (kSplits * kCount * kThreads) +
               thread_index()),
        counter_(scratch.counters + tile) {}

  INGOT_INLINE void put(int split, int i, Float4 value) const { write(slot(split, i), value); }
  INGOT_INLINE Float4 get(int split, int i) const { return read_coherent(slot(split, i)); }

  /// Every thread of the block calls this, after its puts.
  INGOT_INLINE bool arrives_last() const {
    sync_block();
    return sync_block_any(thread_index() == 0 &&
                          count_arrival(counter_, kSplits - 1) == kSplits - 1);
  }

 private:
  INGOT_INLINE Float4* slot(int split, int i) const {
    return parts_ + (split * kCount + i) * kThreads;
  }

  Float4* parts_;
  unsigned* counter_;
};

}  // namespace ingot
