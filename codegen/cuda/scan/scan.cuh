// A scan of each row by one block, which takes kThreads elements at a time. Each warp scans its own
// with shuffles, and then all the warps' totals, so one barrier in each step is enough.
//
// Config: Element; kThreads; kMultiplies, or else it adds; kExclusive.
#pragma once

#include "team.cuh"

namespace ingot {

template <class T>
struct Scanned {
  T before;  ///< Of the lanes before this one.
  T total;
};

template <class T, class Combine>
INGOT_INLINE Scanned<T> scan_in_warp(T x, T identity, Combine combine) {
  Scanned<T> result{identity, x};
#pragma unroll
  for (int mask = 1; mask < 32; mask *= 2) {
    const T other = exchange(result.total, mask);
    if ((thread_index() & mask) != 0) result.before = combine(other, result.before);
    result.total = combine(result.total, other);
  }
  return result;
}

template <class Config, class Index, class T = typename Config::Element>
INGOT_INLINE void scan_rows(const T* x, T* y, Index length) {
  constexpr unsigned kWarps = Config::kThreads / 32;
  constexpr T kIdentity = Config::kMultiplies ? 1 : 0;
  const auto combine = [](T a, T b) { return Config::kMultiplies ? op::mul(a, b) : op::add(a, b); };
  const unsigned warp = thread_index() / 32;
  const unsigned lane = thread_index() % 32;
  const Index row = Index(block_index()) * length;

  wait_for_inputs();
  T carried = kIdentity;
  for (Index start = 0; start < length; start += Config::kThreads) {
    const Index i = start + Index(thread_index());
    const T own = i < length ? read(x + row + i) : kIdentity;
    const Scanned<T> lanes = scan_in_warp(own, kIdentity, combine);

    // Steps take turns with two sets of slots, so none overwrites what a slow warp has yet to read.
    const unsigned slots = start / Config::kThreads % 2 * kWarps * sizeof(T);
    if (lane == 0) write_shared(slots + warp * sizeof(T), lanes.total);
    sync_block();
    const T total = lane < kWarps ? read_shared<T>(slots + lane * sizeof(T)) : kIdentity;
    const T of_earlier_warps =
        scan_in_warp(lane < warp ? total : kIdentity, kIdentity, combine).total;

    const T before = combine(combine(carried, of_earlier_warps), lanes.before);
    if (i < length) write(y + row + i, Config::kExclusive ? before : combine(before, own));
    carried = combine(carried, scan_in_warp(total, kIdentity, combine).total);
  }
}

}  // namespace ingot
