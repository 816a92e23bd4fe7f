// A scan in one pass. Each block takes a chunk of a row, and adds the totals of the chunks before
// it. The order of combining depends on places alone, so results repeat.
//
// Config: kThreads; kCount, of elements for each thread; kHasChunks, or else a row fits in
// one.
#pragma once

#include "tickets.cuh"

namespace ingot {

template <class T>
struct Scanned {
  T before;  ///< Of the lanes before this one.
  T total;
};

template <class T, class Combine>
struct Monoid {
  INGOT_INLINE Monoid(T its_identity, Combine its_combine)
      : identity(its_identity), combine(its_combine) {}

  INGOT_INLINE Scanned<T> scan_in_warp(T x) const {
    Scanned<T> result{identity, x};
#pragma unroll
    for (int mask = 1; mask < 32; mask *= 2) {
      const T other = exchange(result.total, mask);
      if ((thread_index() & mask) != 0) result.before = combine(other, result.before);
      result.total = combine(result.total, other);
    }
    return result;
  }

  T identity;
  Combine combine;
};

template <class T>
INGOT_INLINE T log_of_sum_of_exponentials(T a, T b) {
  const T larger = op::max(a, b);
  const T smaller = op::min(a, b);
  return larger + op::log1p(op::exp(smaller < larger ? smaller - larger : 0));
}

/// One warp gives the total of the chunks before this one, from a tree in which 32 totals make the
/// next. The last chunk of each group publishes that group's. A row has a slot in `totals`, and a
/// flag that says when it is filled, for twice its chunks.
template <class T, class Combine>
INGOT_INLINE T look_back(const Monoid<T, Combine>& monoid, T total, unsigned chunk, unsigned chunks,
                         T* totals, unsigned* flags) {
  const unsigned lane = thread_index();
  T before = monoid.identity;
  bool ends_group = true;
  for (unsigned level = 0; chunks > 1; level += chunks, chunks = (chunks + 31) / 32, chunk /= 32) {
    if (ends_group && lane == 0) {
      write(totals + level + chunk, total);
      write_releasing(flags + level + chunk, 1U);
    }
    T sibling = monoid.identity;
    if (lane < chunk % 32) {
      const unsigned slot = level + chunk / 32 * 32 + lane;
      while (read_acquiring(flags + slot) == 0) keep_waiting();
      sibling = read(totals + slot);
    }
    const T earlier = monoid.scan_in_warp(sibling).total;
    before = monoid.combine(earlier, before);
    total = monoid.combine(earlier, total);
    ends_group = ends_group && chunk % 32 == 31;
  }
  return before;
}

/// x(row, i) gives an element, and finish(row, i, before, element) takes the total of those before.
template <class Config, class Index, class T, class Combine, class X, class Finish>
INGOT_INLINE void scan_rows(Index length, unsigned blocks, const Scratch& scratch,
                            const Monoid<T, Combine>& monoid, const X& x, const Finish& finish) {
  constexpr int kCount = Config::kCount;
  constexpr unsigned kWarps = Config::kThreads / 32;
  constexpr int kChunk = Config::kThreads * kCount;
  const unsigned warp = thread_index() / 32;
  const unsigned lane = thread_index() % 32;
  const auto slot = [](unsigned i) -> unsigned { return kBroadcastBytes + i * sizeof(T); };

  // `before_chunk` takes the chunk's total.
  const auto scan_chunk = [&](Index row, Index start, const auto& before_chunk) {
    const Index first = start + static_cast<Index>(warp * 32 * kCount + lane);
    T own[kCount];
#pragma unroll
    for (int i = 0; i < kCount; ++i)
      own[i] = first + 32 * i < length ? T(x(row, first + 32 * i)) : monoid.identity;

    T within_warp[kCount];
    T carried = monoid.identity;
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      const Scanned<T> lanes = monoid.scan_in_warp(own[i]);
      within_warp[i] = monoid.combine(carried, lanes.before);
      carried = monoid.combine(carried, lanes.total);
    }

    if (lane == 0) write_shared(slot(warp), carried);
    sync_block();
    if (warp == 0) {
      const Scanned<T> warps =
          monoid.scan_in_warp(lane < kWarps ? read_shared<T>(slot(lane)) : monoid.identity);
      const T before = monoid.combine(before_chunk(warps.total), warps.before);
      if (lane < kWarps) write_shared(slot(lane), before);
    }
    sync_block();
    const T before_warp = read_shared<T>(slot(warp));
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      if (first + 32 * i < length)
        finish(row, first + 32 * i, monoid.combine(before_warp, within_warp[i]), own[i]);
    }
  };

  wait_for_inputs();
  if constexpr (Config::kHasChunks) {
    const Ticket ticket(scratch.counters, blocks);
    const unsigned chunks = (length + kChunk - 1) / kChunk;
    const unsigned row = ticket.number() / chunks;
    const unsigned chunk = ticket.number() % chunks;
    scan_chunk(row, static_cast<Index>(chunk) * kChunk, [&](T total) {
      return look_back(monoid, total, chunk, chunks,
                       reinterpret_cast<T*>(scratch.workspace) + 2 * chunks * row,
                       scratch.counters + Ticket::kCounters + 2 * chunks * row);
    });
    ticket.retire_and_clear(2 * blocks, Config::kThreads);
  } else {
    scan_chunk(scratch.block, 0, [&](T /*total*/) { return monoid.identity; });
  }
}

}  // namespace ingot
