// What the pipelined kernels of sm_90a share. One thread, the producer, has TMA fill a
// ring of stages. Warpgroups of consumers empty it, and never wait for each other.
#pragma once

#include "fragments.cuh"
#include "pipeline_intrinsics.cuh"
#include "warpgroup_intrinsics.cuh"

namespace ingot {

constexpr int kBoxRowBytes = 128;
constexpr int kBoxWidth = kBoxRowBytes / 2;  ///< In elements.

/// The barriers of `kStages` stages, from `kStart` on. Both sides number the fills from zero.
template <int kStages, unsigned kStart>
struct Ring {
  static constexpr unsigned kEnd = kStart + 16 * kStages;

  static INGOT_INLINE unsigned stage(unsigned fill) { return fill % kStages; }
  static INGOT_INLINE unsigned full(unsigned fill) { return kStart + 16 * stage(fill); }
  static INGOT_INLINE unsigned empty(unsigned fill) { return full(fill) + 8; }

  static INGOT_INLINE void set_up(unsigned reading_warps) {
#pragma unroll
    for (int i = 0; i < kStages; ++i) {
      set_up_barrier(full(i), 1);
      set_up_barrier(empty(i), reading_warps);
    }
  }

  static INGOT_INLINE void begin_fill(unsigned fill, unsigned bytes) {
    wait_for_phase(empty(fill), fill / kStages - 1);
    arrive_and_announce(full(fill), bytes);
  }

  static INGOT_INLINE void wait(unsigned fill) { wait_for_phase(full(fill), fill / kStages); }
  static INGOT_INLINE void release(unsigned fill) {
    if (lane_index() == 0) arrive(empty(fill));
  }
};

/// The block has `kConsumers` threads and then `kProducers`: a warp, or a whole warpgroup that
/// gives its registers to the others.
template <int kConsumers, int kProducers, class SetUp, class Produce, class Consume>
INGOT_INLINE void take_roles(const SetUp& set_up, const Produce& produce, const Consume& consume) {
  static_assert(kProducers == 32 || kConsumers == 256 || kConsumers == 384);
  if (thread_index() == kConsumers) {
    set_up();
    publish_to_warpgroups();
  }
  sync_block();
  if (warpgroup_index() == kConsumers / 128) {
    if constexpr (kProducers > 32) shrink_registers<kConsumers == 256 ? 40 : 32>();
    if (warp_index() == kConsumers / 32 && is_elected()) produce();
  } else {
    if constexpr (kProducers > 32) grow_registers<kConsumers == 256 ? 232 : 160>();
    consume();
  }
}

/// Matrices with the same strides. `start` gives the piece of the buffer at which one begins.
template <class Start>
struct Matrices {
  INGOT_INLINE Matrices(const TensorMap& map, const Start& start) : map(map), start(start) {}

  /// Gives a function that copies a box of the rows from `row` on.
  INGOT_INLINE auto rows_from(int batch, int row) const {
    return [this, row, first = start(batch)](int step, unsigned to, unsigned barrier) {
      copy_box(to, barrier, map, step * kBoxWidth, row, first);
    };
  }

  const TensorMap& map;
  Start start;
};

}  // namespace ingot
