// A bitonic network over the registers of a team. Each merge starts by mirroring one half, so that
// every exchange moves the smaller item down.
#pragma once

#include "team.cuh"

namespace ingot {

/// Puts each item in order with the one whose place differs in the bits of `mask`.
template <class Item, int kCount>
INGOT_INLINE void order_in_thread(Item (&items)[kCount], int mask) {
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    if ((i ^ mask) < i) continue;
    const Item a = items[i];
    const Item b = items[i ^ mask];
    items[i] = b < a ? b : a;
    items[i ^ mask] = b < a ? a : b;
  }
}

/// The same with the thread whose index differs so.
template <int kThreads, bool kSpansWarps, bool kMirrors, class Item, int kCount>
INGOT_INLINE void order_in_team(Item (&items)[kCount], unsigned mask) {
  const auto slot = [](int i, unsigned thread) -> unsigned {
    return kBroadcastBytes + (i * kThreads + thread) * sizeof(Item);
  };
  Item others[kCount];
  if (kSpansWarps && mask >= 32) {
    sync_block();
#pragma unroll
    for (int i = 0; i < kCount; ++i) write_shared(slot(i, thread_index()), items[i]);
    sync_block();
#pragma unroll
    for (int i = 0; i < kCount; ++i) others[i] = read_shared<Item>(slot(i, thread_index() ^ mask));
  } else {
#pragma unroll
    for (int i = 0; i < kCount; ++i) others[i] = exchange(items[i], mask);
  }
  const bool is_upper = (thread_index() ^ mask) < thread_index();
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    const Item other = others[kMirrors ? kCount - 1 - i : i];
    if ((other < items[i]) != is_upper) items[i] = other;
  }
}

/// Afterwards each member has `kCount` adjacent items. Teams that span warps use shared memory for
/// all the block's items.
template <int kThreads, int kTeam, class Item, int kCount>
INGOT_INLINE void sort_in_team(Item (&items)[kCount]) {
  const auto finish_merge = [&](int stride) {
#pragma unroll
    for (int mask = kCount / 2; mask > 0; mask /= 2) {
      if (mask <= stride) order_in_thread(items, mask);
    }
  };
#pragma unroll
  for (int size = 2; size <= kCount; size *= 2) {
    order_in_thread(items, size - 1);
    finish_merge(size / 4);
  }
  // Loops keep the code small, but where a member has few items they would take most of the time.
  constexpr int kUnrolled = kCount <= 4 ? 16 : 1;
#pragma unroll kUnrolled
  for (unsigned span = 2; span <= kTeam; span *= 2) {
    order_in_team<kThreads, (kTeam > 32), true>(items, span - 1);
#pragma unroll kUnrolled
    for (unsigned mask = span / 4; mask > 0; mask /= 2)
      order_in_team<kThreads, (kTeam > 32), false>(items, mask);
    finish_merge(kCount / 2);
  }
}

}  // namespace ingot
