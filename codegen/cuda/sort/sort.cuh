// The first items of each row, in order. A team sorts a chunk of a row into a run, or selects its
// first few. If a row has several chunks, later phases of the same launch merge their runs. No run
// is longer than what is wanted.
//
// Config: those of Items; kThreads; kTeam; kCount, of items for each member; kSelects; kFanIn, of a
// merge, or zero if a row fits in one chunk.
#pragma once

#include "bitonic.cuh"
#include "sort_items.cuh"
#include "tickets.cuh"

namespace ingot {

template <class Index>
struct SortSizes {
  Index rows;
  Index length;
  Index wanted;
  Index merges;  ///< The phases after the first.
};

/// Calls put(rank, item) for the team's first `wanted` items.
template <class Config, class Item, class Put>
INGOT_INLINE void sort_chunk(Item (&items)[Config::kCount], int wanted, const Put& put) {
  constexpr int kCount = Config::kCount;
  constexpr int kTeam = Config::kTeam;
  sort_in_team<Config::kThreads, kTeam>(items);
  // Through shared memory, so that adjacent lanes put adjacent ranks.
  const auto slot = [](unsigned i) -> unsigned {
    return kBroadcastBytes + (i + i / 32) * sizeof(Item);
  };
  sync_block();
#pragma unroll
  for (int i = 0; i < kCount; ++i) write_shared(slot(thread_index() * kCount + i), items[i]);
  sync_block();
  for (int rank = thread_index() % kTeam; rank < wanted; rank += kTeam)
    put(rank, read_shared<Item>(slot(thread_index() / kTeam * kTeam * kCount + rank)));
}

/// The same, if the team is the block and has more members than items are wanted. As many members
/// have an item up to a bound, so no item beyond it is wanted. Few are left, and they are counted.
template <class Config, class Item, class Put>
INGOT_INLINE void select_in_chunk(const Item (&items)[Config::kCount], int length, int wanted,
                                  const Put& put) {
  constexpr unsigned kCounter = kBroadcastBytes;
  const auto slot = [](unsigned i) -> unsigned { return 2 * kBroadcastBytes + i * sizeof(Item); };
  Item lowest[1] = {items[0]};
#pragma unroll
  for (const Item& item : items) lowest[0] = least(lowest[0], item);
  sort_in_team<Config::kThreads, Config::kThreads>(lowest);
  sync_block();
  if (thread_index() == wanted - 1) {
    write_shared(0, lowest[0]);
    write_shared(kCounter, 0U);
  }
  sync_block();
  const Item bound = read_shared<Item>(0);
#pragma unroll
  for (int i = 0; i < Config::kCount; ++i) {
    if (i * Config::kThreads + thread_index() < length && !(bound < items[i]))
      write_shared(slot(count_in_shared(kCounter)), items[i]);
  }
  sync_block();
  const auto left = read_shared<unsigned>(kCounter);
  for (unsigned own = thread_index(); own < left; own += Config::kThreads) {
    const Item item = read_shared<Item>(slot(own));
    int rank = 0;
#pragma unroll 8
    for (unsigned other = 0; other < left; ++other)
      rank += read_shared<Item>(slot(other)) < item ? 1 : 0;
    if (rank < wanted) put(rank, item);
  }
}

/// The runs of one row after some phase. Each is of `span` elements.
template <class Index>
struct Runs {
  INGOT_INLINE Index pitch() const { return least(span, sizes.wanted); }
  INGOT_INLINE Index length_of(Index run) const {
    return least(most(sizes.length - run * span, int64{}), pitch());
  }

  const SortSizes<Index>& sizes;
  int64 span;
};

/// An item's rank among some runs, found by a binary search in each.
template <int kFanIn, class Item, class Index>
INGOT_INLINE Index rank_among(const Item* items, const Runs<Index>& runs, Index first, Item item) {
  Index before[kFanIn] = {};
  Index step = 1;
  while (step <= runs.pitch() / 2) step *= 2;
  for (; step > 0; step /= 2) {
#pragma unroll
    for (int i = 0; i < kFanIn; ++i) {
      const bool is_inside = before[i] + step <= runs.length_of(first + i);
      const Item other =
          is_inside ? read(items + (first + i) * runs.pitch() + before[i] + step - 1) : item;
      if (other < item) before[i] += step;
    }
  }
  Index rank = 0;
#pragma unroll
  for (const Index count : before) rank += count;
  return rank;
}

/// x(row, i) gives an element, and epilogue(row, rank, place) takes a result.
template <class Config, class Index, class X, class Epilogue>
INGOT_INLINE void sort_rows(const SortSizes<Index>& sizes, const Scratch& scratch, const X& x,
                            const Epilogue& epilogue) {
  using Item = typename Items<Config>::Item;
  constexpr int kTeam = Config::kTeam;
  constexpr int kChunk = kTeam * Config::kCount;
  constexpr int kFanIn = Config::kFanIn;
  const auto make_run = [&](Index row, Index start, const auto& put) {
    const int length = row < sizes.rows ? least(sizes.length - start, kChunk) : 0;
    Item items[Config::kCount];
#pragma unroll
    for (int i = 0; i < Config::kCount; ++i) {
      const int own = i * kTeam + thread_index() % kTeam;
      items[i] = own < length ? Items<Config>::make(x(row, start + own), start + own)
                              : Items<Config>::last();
    }
    if constexpr (Config::kSelects) {
      select_in_chunk<Config>(items, length, least(sizes.wanted, length), put);
    } else {
      sort_chunk<Config>(items, least(sizes.wanted, length), put);
    }
  };

  wait_for_inputs();
  if constexpr (kFanIn == 0) {
    const Index row = Index(scratch.block) * (Config::kThreads / kTeam) + thread_index() / kTeam;
    make_run(row, 0,
             [&](int rank, Item item) { epilogue(row, rank, Items<Config>::place_of(item)); });
  } else {
    const unsigned chunks = (sizes.length + kChunk - 1) / kChunk;
    const unsigned in_phase = sizes.rows * chunks;
    const Ticket ticket(scratch.counters, in_phase * (sizes.merges + 1));
    const unsigned phase = ticket.number() / in_phase;
    const Index row = ticket.number() % in_phase / chunks;
    const Index chunk = ticket.number() % chunks;
    const Index share = least(sizes.wanted, kChunk);
    const auto runs_after = [&](unsigned its_phase) {
      const int64 first_chunk = its_phase % 2 * int64{in_phase} + row * chunks;
      return reinterpret_cast<Item*>(scratch.workspace) + first_chunk * share;
    };
    const auto put = [&](Index slot, Item item) {
      if (phase == sizes.merges) return epilogue(row, slot, Items<Config>::place_of(item));
      write(runs_after(phase) + slot, item);
    };
    if (phase == 0) {
      make_run(row, chunk * kChunk, [&](int rank, Item item) { put(chunk * share + rank, item); });
    } else {
      Runs<Index> from{sizes, kChunk};
      for (unsigned i = 1; i < phase; ++i) from.span *= kFanIn;
      const Runs<Index> to{sizes, from.span * kFanIn};
      ticket.wait_for_first(phase * in_phase);
      for (Index i = thread_index(); i < share; i += Config::kThreads) {
        const Index slot = chunk * share + i;
        const Index run = quotient(slot, from.pitch());
        if (slot - run * from.pitch() >= from.length_of(run)) break;
        const Item item = read(runs_after(phase - 1) + slot);
        const Index rank =
            rank_among<kFanIn>(runs_after(phase - 1), from, run / kFanIn * kFanIn, item);
        if (rank < sizes.wanted) put(run / kFanIn * to.pitch() + rank, item);
      }
    }
    ticket.retire();
  }
}

}  // namespace ingot
