// A reduction whose team is spread over several blocks in a row. Each block leaves its totals in
// the workspace, and the last to arrive shares them out among its own members, in a fixed order.
#pragma once

#include "team.cuh"

namespace ingot {

/// A block has `kStride` teams, each with `kTotals` vectors.
template <int kSplits, int kStride, int kTotals>
class SplitTeam {
 public:
  static constexpr int kSlotBytes = 64;

  explicit INGOT_INLINE SplitTeam(const Scratch& scratch) : scratch_(scratch) {}

  template <class Total>
  INGOT_INLINE void put(int which, const Total& total) const {
    if (thread_index() < kStride) write(slot<Total>(which, scratch_.block % kSplits), total);
  }

  INGOT_INLINE bool arrives_last() const {
    const bool is_last = from_first_thread([&] {
      return count_arrival(scratch_.counters + scratch_.block / kSplits, kSplits - 1) ==
             kSplits - 1;
    });
    sync_block();
    return is_last;
  }

  /// This member's share: the total of one block, or else `none`.
  template <class Total>
  INGOT_INLINE Total get(int which, const Total& none) const {
    const unsigned member = thread_index() / kStride;
    return member < kSplits ? read(slot<Total>(which, member)) : none;
  }

 private:
  template <class Total>
  INGOT_INLINE Total* slot(int which, unsigned split) const {
    static_assert(sizeof(Total) <= kSlotBytes);
    const unsigned team = scratch_.block / kSplits * kStride + thread_index() % kStride;
    const unsigned index = (team * kTotals + which) * kSplits + split;
    return reinterpret_cast<Total*>(scratch_.workspace + index * (kSlotBytes / sizeof(Float4)));
  }

  Scratch scratch_;
};

}  // namespace ingot
