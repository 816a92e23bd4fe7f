// Non-maximum suppression of boxes that are in order. A block takes a chunk of one class, a box for
// each thread. It compares its boxes with each other, and with those that the chunks before it
// keep, as they come. So memory is linear in the boxes, and the work ends with the last that is
// wanted.
//
// Config: Element; kThreads.
#pragma once

#include "tickets.cuh"

namespace ingot {

template <class T>
struct alignas(16) Box {
  T low[2];
  T high[2];

  INGOT_INLINE T area() const { return rounded_product(high[0] - low[0], high[1] - low[1]); }

  /// Thresholds are often met exactly, so each step is rounded as ONNX's own code rounds it. Only
  /// a close call needs the division.
  INGOT_INLINE bool covers(const Box& other, T threshold) const {
    const auto side = [&](int i) {
      return op::max(op::min(high[i], other.high[i]) - op::max(low[i], other.low[i]), T{});
    };
    const T shared = rounded_product(side(0), side(1));
    const T both = area() + other.area() - shared;
    const T excess = shared - threshold * both;
    if (both > 0 && op::abs(excess) > both * T(1e-5)) return excess > 0;
    return shared / both > threshold;
  }
};

/// How far a class has come.
struct alignas(8) Progress {
  static constexpr unsigned kFinished = ~0U;

  unsigned chunks;
  unsigned kept;
};

template <class Index>
struct NmsSizes {
  Index classes;
  Index boxes;
  Index wanted;
};

template <class Config>
class Suppressor {
 public:
  using T = Register<typename Config::Element>;
  static constexpr int kThreads = Config::kThreads;
  static constexpr int kWarps = kThreads / 32;

  INGOT_INLINE Suppressor(const Box<T>& own, bool is_eligible, T threshold)
      : own_(own), is_left_(is_eligible), threshold_(threshold) {
    write_shared(box_slot(thread_index()), own);
    sync_block();
#pragma unroll
    for (int warp = 0; warp < kWarps; ++warp) {
      const int earlier = is_left_ ? least(static_cast<int>(thread_index()) - 32 * warp, 32) : 0;
#pragma unroll 4
      for (int i = 0; i < earlier; ++i)
        covered_by_.at[warp] |= is_covered_by(32 * warp + i) ? 1U << i : 0;
    }
  }

  INGOT_INLINE void compare_with(const Box<T>* kept, unsigned first, unsigned end) {
    for (; first < end; first += kThreads) {
      const unsigned count = least(end - first, kThreads);
      sync_block();
      if (thread_index() < count)
        write_shared(box_slot(thread_index()), read(kept + first + thread_index()));
      sync_block();
      if (!is_left_) continue;
#pragma unroll 4
      for (unsigned i = 0; i < count; ++i) is_left_ &= !is_covered_by(i);
    }
  }

  /// A box is kept unless an earlier one that is kept covers it. Each round of that rule settles at
  /// least one more box, and a few rounds mostly settle all. Gives a bit for each that is kept.
  INGOT_INLINE Words<kWarps> settle() const {
    Words<kWarps> kept = vote(is_left_);
    for (unsigned changes = 1; changes != 0;) {
      unsigned covering = 0;
#pragma unroll
      for (int warp = 0; warp < kWarps; ++warp) covering |= covered_by_.at[warp] & kept.at[warp];
      const Words<kWarps> next = vote(is_left_ && covering == 0);
      changes = 0;
#pragma unroll
      for (int warp = 0; warp < kWarps; ++warp) changes |= next.at[warp] ^ kept.at[warp];
      kept = next;
    }
    return kept;
  }

 private:
  static constexpr unsigned kVotes = kBroadcastBytes + kThreads * sizeof(Box<T>);

  static INGOT_INLINE unsigned box_slot(unsigned i) { return kBroadcastBytes + i * sizeof(Box<T>); }

  INGOT_INLINE bool is_covered_by(unsigned slot) const {
    return read_shared<Box<T>>(box_slot(slot)).covers(own_, threshold_);
  }

  static INGOT_INLINE Words<kWarps> vote(bool is_kept) {
    const unsigned bits = warp_ballot(is_kept);
    sync_block();
    if (thread_index() % 32 == 0) write_shared(kVotes + thread_index() / 32 * 4, bits);
    sync_block();
    return read_shared<Words<kWarps>>(kVotes);
  }

  Box<T> own_;
  bool is_left_;
  T threshold_;
  Words<kWarps> covered_by_{};
};

/// box(class, i) gives a Box; the eligible ones come first. epilogue(class, rank, i) takes a
/// result.
template <class Config, class Index, class T, class GetBox, class IsEligible, class Epilogue>
INGOT_INLINE void suppress_chunk(const NmsSizes<Index>& sizes, Index group, unsigned chunk,
                                 uint64* signal, Box<T>* kept, const GetBox& box,
                                 const IsEligible& is_eligible, T threshold,
                                 const Epilogue& epilogue) {
  constexpr int kThreads = Config::kThreads;
  const Index first = static_cast<Index>(chunk) * kThreads;
  const Index own = first + static_cast<Index>(thread_index());
  const auto takes_part = [&](Index i) { return i < sizes.boxes && is_eligible(group, i); };
  const auto peek = [&] { return bit_cast<Progress>(read_acquiring(signal)); };
  if (chunk > 0 && (!takes_part(first) || from_first_thread(peek).chunks == Progress::kFinished))
    return;

  const bool ends_class = !takes_part(first + kThreads);
  const bool has_box = takes_part(own);
  const Box<T> own_box = has_box ? box(group, own) : Box<T>{};
  Suppressor<Config> suppressor(own_box, has_box, threshold);
  Progress seen{};
  while (seen.chunks != chunk) {
    const Progress now = from_first_thread([&] {
      Progress next = peek();
      for (; next.chunks == seen.chunks; next = peek()) keep_waiting();
      return next;
    });
    if (now.chunks == Progress::kFinished) return;
    suppressor.compare_with(kept, seen.kept, now.kept);
    seen = now;
  }

  const auto verdicts = suppressor.settle();
  Index rank = -1;
  Index total = seen.kept;
#pragma unroll
  for (unsigned warp = 0; warp < kThreads / 32; ++warp) {
    const unsigned bit = thread_index() / 32 == warp ? 1U << thread_index() % 32 : 0;
    if ((verdicts.at[warp] & bit) != 0) rank = total + count_ones(verdicts.at[warp] & (bit - 1));
    total += count_ones(verdicts.at[warp]);
  }
  const bool is_taken = rank >= 0 && rank < sizes.wanted;
  const bool finishes = ends_class || total >= sizes.wanted;
  if (is_taken) write(kept + rank, own_box);
  sync_block();
  if (thread_index() == 0) {
    const Progress next{finishes ? Progress::kFinished : chunk + 1, static_cast<unsigned>(total)};
    write_releasing(signal, bit_cast<uint64>(next));
  }
  if (is_taken) epilogue(group, rank, own);
  for (Index i = total + thread_index(); finishes && i < sizes.wanted; i += kThreads)
    epilogue(group, i, sizes.boxes);
}

/// The functors take the indices of a batch whose images have one class each.
template <class Config, class Index, class Low, class High, class IsEligible, class Threshold,
          class Epilogue>
INGOT_INLINE void suppress(const NmsSizes<Index>& sizes, unsigned blocks, const Scratch& scratch,
                           const Low& low, const High& high, const IsEligible& is_eligible,
                           const Threshold& threshold, const Epilogue& epilogue) {
  using Corners = Box<Register<typename Config::Element>>;
  wait_for_inputs();
  const Ticket ticket(scratch.counters, blocks);
  const Index group = ticket.number() % sizes.classes;
  suppress_chunk<Config>(
      sizes, group, ticket.number() / sizes.classes,
      reinterpret_cast<uint64*>(scratch.counters + Ticket::kCounters) + group,
      reinterpret_cast<Corners*>(scratch.workspace) + group * sizes.wanted,
      [&](Index c, Index i) {
        return Corners{{low(c, i, 0), low(c, i, 1)}, {high(c, i, 0), high(c, i, 1)}};
      },
      [&](Index c, Index i) { return is_eligible(c, 0, i); }, threshold(),
      [&](Index c, Index rank, Index i) { epilogue(c, 0, rank, i); });
  ticket.retire_and_clear(2 * sizes.classes, Config::kThreads);
}

}  // namespace ingot
