// Blocks that need each other at every step, and yet cannot hang. The first block waits a little
// for the others, and then names those that have started as the crew. They share out all the work,
// and any that starts later leaves at once.
#pragma once

#include "tickets.cuh"

namespace ingot {

/// Every thread calls its functions, and only after wait_for_inputs.
class Crew {
 public:
  /// `patience` is in looks at a counter. A crew of `unit` blocks or more is a multiple of that.
  INGOT_INLINE Crew(unsigned* counters, unsigned blocks, unsigned unit, unsigned patience)
      : ticket_(counters, blocks), own_(counters + Ticket::kCounters) {
    size_ = from_first_thread([&] {
      unsigned size = 0;
      if (rank() != 0) {
        while ((size = read_acquiring(own_)) == 0) keep_waiting();
        return size;
      }
      // The last ticket sets their counter back to zero.
      for (unsigned i = 0; i <= patience && (size = read_acquiring(counters)) != 0;) ++i;
      if (size == 0) size = blocks;
      if (size > unit) size -= size % unit;
      write_releasing(own_, size);
      return size;
    });
  }

  INGOT_INLINE unsigned rank() const { return ticket_.number(); }
  INGOT_INLINE unsigned size() const { return size_; }
  INGOT_INLINE bool has_this_block() const { return rank() < size_; }

  /// A barrier, for one use.
  INGOT_INLINE void meet() const {
    sync_block();
    if (thread_index() == 0) {
      count_arrival(own_ + 1, size_);
      while (read_acquiring(own_ + 1) < size_) keep_waiting();
    }
    sync_block();
  }

  INGOT_INLINE void leave() const { ticket_.retire_and_clear(2, 32); }

 private:
  Ticket ticket_;
  unsigned* own_;  ///< The size, and then the arrivals at the barrier.
  unsigned size_;
};

}  // namespace ingot
