// Blocks that wait for each other, and yet cannot hang. A GPU promises neither the order in which
// blocks start, nor how many run at once. So each takes a ticket as it starts, does the work of
// that number, and waits only for lower numbers, whose blocks are running or have ended.
#pragma once

#include "signal_intrinsics.cuh"
#include "team.cuh"

namespace ingot {

/// Every thread calls its functions, and only after wait_for_inputs.
class Ticket {
 public:
  static constexpr int kCounters = 2;

  INGOT_INLINE Ticket(unsigned* counters, unsigned blocks)
      : retired_(counters + 1),
        last_(blocks - 1),
        number_(from_first_thread([&] { return count_arrival(counters, blocks - 1); })) {}

  INGOT_INLINE unsigned number() const { return number_; }

  /// For work in phases, where no block retires before all those of the phases before its own.
  INGOT_INLINE void wait_for_first(unsigned count) const {
    if (thread_index() == 0) {
      while (read_acquiring(retired_) < count) keep_waiting();
    }
    sync_block();
  }

  INGOT_INLINE void retire() const {
    sync_block();
    if (thread_index() == 0) count_arrival(retired_, last_);
  }

  /// The same, where the last block must then clear `count` words that follow the counters.
  INGOT_INLINE void retire_and_clear(unsigned count, unsigned threads) const {
    if (!from_first_thread([&] { return count_arrival(retired_, last_) == last_; })) return;
    for (unsigned i = thread_index(); i < count; i += threads) write(retired_ + 1 + i, 0U);
  }

 private:
  unsigned* retired_;
  unsigned last_;
  unsigned number_;
};

}  // namespace ingot
