// A thread works out the taps of one place, and then reads a few channels with them.
//
// Config: kTaps, along one axis, which tells the filter; kBorder.
#pragma once

#include "math.cuh"

namespace ingot {

/// In the order of ir/composite_ops.h.
enum Border : uint8 { kZeros, kEdge, kMirrorOnEdge, kMirrorPastEdge };

/// Along one axis.
template <class Config, class Index>
struct Taps {
  static constexpr int kCount = Config::kTaps;

  INGOT_INLINE Taps(float coordinate, Index size) {
    // Mirrors repeat for ever. Else any place far outside is as good as another.
    using Far = Either<Config::kBorder >= kMirrorOnEdge, int64, Index>;
    constexpr float kFarthest = sizeof(Far) == 8 ? 0x1p60F : 0x1.FFFFFp30F;
    const float below = kCount == 1 ? op::round(coordinate) : op::floor(coordinate);
    const auto whole = static_cast<Far>(::fminf(::fmaxf(below, -kFarthest), kFarthest));
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      const int step = kCount == 4 ? i - 1 : i;
      weights[i] = weigh(coordinate - below, step);
      places[i] = moved_inside<Far>(whole + step, size);
      is_inside[i] = Config::kBorder != kZeros || places[i] == whole + step;
    }
  }

  static INGOT_INLINE float weigh(float fraction, int step) {
    constexpr float kSlope = -0.75F;
    if (kCount == 1) return 1;
    if (kCount == 2) return step == 0 ? 1 - fraction : fraction;
    const float d = op::abs(fraction - step);
    return step == 0 || step == 1 ? ((kSlope + 2) * d - (kSlope + 3)) * d * d + 1
                                  : kSlope * (d - 1) * (d - 2) * (d - 2);
  }

  template <class Far>
  static INGOT_INLINE Index moved_inside(Far place, Far size) {
    if (Config::kBorder < kMirrorOnEdge || size == 1) return least(most(place, 0), size - 1);
    if (place >= 0 && place < size) return place;
    constexpr int kPast = Config::kBorder == kMirrorPastEdge ? 1 : 0;
    const Far period = 2 * (size - 1 + kPast);
    const Far phase = floor_mod(place, period);
    return phase < size ? phase : period - phase - kPast;
  }

  Index places[kCount];
  float weights[kCount];
  bool is_inside[kCount];
};

/// x(places...) gives a vector of channels.
template <class X>
INGOT_INLINE auto interpolate(bool is_inside, const X& x) {
  return is_inside ? x() : decltype(x()){};
}

template <class X, class First, class... Rest>
INGOT_INLINE auto interpolate(bool is_inside, const X& x, const First& taps, const Rest&... rest) {
  const auto at = [&](int i) {
    const auto along_rest = [&](auto... places) { return x(taps.places[i], places...); };
    return interpolate(is_inside && taps.is_inside[i], along_rest, rest...);
  };
  decltype(at(0)) sums;
#pragma unroll
  for (int i = 0; i < First::kCount; ++i) {
    const auto terms = at(i);
#pragma unroll
    for (unsigned lane = 0; lane < sizeof(sums) / sizeof(float); ++lane) {
      const float term = terms.at[lane] * taps.weights[i];
      sums.at[lane] = i == 0 ? term : sums.at[lane] + term;
    }
  }
  return sums;
}

}  // namespace ingot
