// Reductions across the threads of a block. The order of combining is fixed.
#pragma once

#include "math.cuh"

namespace ingot {

template <class T>
INGOT_INLINE T exchange(T x, int mask) {
  if constexpr (sizeof(T) >= 4) {
    auto words = bit_cast<Words<sizeof(T) / 4>>(x);
#pragma unroll
    for (unsigned& word : words.at) word = shuffle_xor(word, mask);
    return bit_cast<T>(words);
  } else {
    return static_cast<T>(shuffle_xor(x, mask));
  }
}

/// The bytes at the start of shared memory that from_first_thread uses.
constexpr unsigned kBroadcastBytes = 16;

/// Once the block has met, one thread calls the function, and all get its result.
template <class Function>
INGOT_INLINE auto from_first_thread(const Function& function) {
  sync_block();
  if (thread_index() == 0) write_shared(0, function());
  sync_block();
  return read_shared<decltype(function())>(0);
}

/// Gives every member of a team the combination of all their values. A team is `kTeam` threads
/// that are `kStride` apart. One that spans warps uses shared memory from `offset` on: a vector
/// for each warp and each of the `kStride` teams in it.
template <int kTeam, int kStride, class T, int kCount, class Combine>
INGOT_INLINE void reduce_in_team(Vector<T, kCount>& values, unsigned offset, Combine combine) {
  static_assert(kStride <= 32);
  constexpr int kSpan = kTeam * kStride;
  const auto reduce_in_warp = [&](int span) {
#pragma unroll
    for (int mask = kStride; mask < span; mask *= 2) {
#pragma unroll
      for (T& value : values.at) value = combine(value, exchange(value, mask));
    }
  };
  reduce_in_warp(least(kSpan, 32));
  if constexpr (kSpan > 32) {
    constexpr int kWarps = kSpan / 32;
    constexpr int kMembersInWarp = least(32 / kStride, kWarps);
    const unsigned warp = thread_index() / 32;
    const unsigned lane = thread_index() % 32;
    const auto slot = [&](unsigned of_warp) -> unsigned {
      return offset + (of_warp * kStride + lane % kStride) * sizeof(values);
    };
    if (lane < kStride) write_shared(slot(warp), values);
    sync_block();
    // Each warp's members share out the team's slots, and combine them as they did their own.
    const unsigned first = warp / kWarps * kWarps + lane / kStride % kMembersInWarp;
    values = read_shared<Vector<T, kCount>>(slot(first));
#pragma unroll
    for (int i = kMembersInWarp; i < kWarps; i += kMembersInWarp) {
      const auto other = read_shared<Vector<T, kCount>>(slot(first + i));
#pragma unroll
      for (int j = 0; j < kCount; ++j) values.at[j] = combine(values.at[j], other.at[j]);
    }
    reduce_in_warp(kMembersInWarp * kStride);
  }
}

template <int kCount, class T>
INGOT_INLINE Vector<T, kCount> splat(T value) {
  Vector<T, kCount> vector;
#pragma unroll
  for (T& lane : vector.at) lane = value;
  return vector;
}

}  // namespace ingot
