// Expands packed weights in registers. See Nibbles, in codegen/spec/kernel.h.
#pragma once

#include "intrinsics.cuh"

namespace ingot {

constexpr unsigned kTwice = 0x10001;

/// Pair `i` of eight codes, each in half of a word, with the bits of `flips` flipped.
template <int kHighBits>
INGOT_INLINE unsigned codes_of_pair(unsigned word, unsigned high, int i, unsigned flips) {
  const unsigned low = mask_and_flip(word >> 4 * i, 15 * kTwice, flips * kTwice);
  if constexpr (kHighBits == 0) return low;
  const int distance = 4 - kHighBits * i;
  return mask_and_flip(distance >= 0 ? high << distance : high >> -distance,
                       ((16 << kHighBits) - 16) * kTwice, low);
}

/// A code becomes the last bits of a number whose last place
/// is 1, so that pairs are expanded in four instructions, none of which converts.
template <class T, bool kIsSigned, int kHighBits>
INGOT_INLINE Words<4> expand_nibbles(unsigned word, unsigned high, float zero, float scale,
                                     float offset) {
  constexpr bool kIsHalf = kIsSame<T, half>;
  constexpr unsigned kBias = kIsSigned ? 8 : 0;
  constexpr unsigned kOrigin = (kIsHalf ? 0x6400 : 0x4300) + kBias;
  constexpr unsigned kOnes = (kIsHalf ? 0x3C00 : 0x3F80) * kTwice;
  const float lowering = (kIsHalf ? -1024.0F : -128.0F) - kBias - zero;
  const unsigned lowerings = pack<T>(lowering, lowering);
  const unsigned offsets = pack<T>(offset, offset);
  const unsigned scales = pack<T>(scale, scale);
  Words<4> pairs;
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const unsigned numbers = codes_of_pair<kHighBits>(word, high, i, kOrigin);
    const unsigned steps = multiply_and_add_pairs<T>(numbers, kOnes, lowerings);
    pairs.at[i] = multiply_and_add_pairs<T>(steps, scales, offsets);
  }
  return pairs;
}

/// The same as int8. Each half of a word works out a number with eight bits of fraction, so one
/// multiplication of words serves both. A negative lower half borrows only the upper's last bit.
///
/// With four bits, a slope is a multiple of 16, so that odd nibbles are multiplied where they lie.
/// That moves a result by less than a half.
template <bool kIsSigned, int kHighBits>
INGOT_INLINE Words<2> expand_nibbles_to_bytes(unsigned word, unsigned high, float zero, float scale,
                                              float offset) {
  constexpr float kRounder = 0x1.8p23F;
  constexpr unsigned kBias = kIsSigned ? 8 : 0;
  constexpr unsigned kGrain = kHighBits == 0 ? 16 : 1;
  const auto whole = [](float rounded) { return bit_cast<unsigned>(rounded) - 0x4B400000U; };
  const float grains = scale * (256.0F / kGrain) + kRounder;
  const float at_zero = offset * 256 + (kRounder + 128);
  const float lowering = kRounder * kGrain - grains * kGrain;
  const unsigned start =
      settled(whole((kIsSigned ? zero + kBias : zero) * lowering + at_zero) * kTwice);
  const auto pair = [&](int i) {
    if (kHighBits == 0 && i % 2 == 1) {
      const unsigned codes = mask_and_flip(word >> 4 * (i - 1), 0xF0 * kTwice, 16 * kBias * kTwice);
      return codes * whole(grains) + start;
    }
    return codes_of_pair<kHighBits>(word, high, i, kBias) * (whole(grains) * kGrain) + start;
  };
  return {choose_bytes(pair(0), pair(1), 0x7531), choose_bytes(pair(2), pair(3), 0x7531)};
}

}  // namespace ingot
