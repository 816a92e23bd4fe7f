// A number as the sum of two floats, which has 46 bits or so. A GeForce card takes a fifth of the
// time over these that it takes over doubles. The sums and the products are Knuth's and Dekker's.
#pragma once

#include "math.cuh"

namespace ingot {

struct alignas(8) FloatPair {
  FloatPair() = default;
  INGOT_INLINE FloatPair(float larger, float smaller)
      : high(larger + smaller), low(smaller - (high - larger)) {}
  explicit INGOT_INLINE FloatPair(float x) : high(x), low(0) {}
  explicit INGOT_INLINE FloatPair(double x) : high(x), low(x - high) {}
  explicit INGOT_INLINE FloatPair(int64 x) : high(x), low(x - static_cast<int64>(high)) {}
  explicit INGOT_INLINE operator float() const { return high; }
  explicit INGOT_INLINE operator double() const { return static_cast<double>(high) + low; }

  float high;
  float low;
};

INGOT_INLINE FloatPair operator-(FloatPair x) {
  x.high = -x.high;
  x.low = -x.low;
  return x;
}

INGOT_INLINE FloatPair operator+(FloatPair a, FloatPair b) {
  const float sum = a.high + b.high;
  const float of_b = sum - a.high;
  return {sum, (a.high - (sum - of_b)) + (b.high - of_b) + (a.low + b.low)};
}

INGOT_INLINE FloatPair operator-(FloatPair a, FloatPair b) { return a + -b; }

INGOT_INLINE FloatPair operator*(FloatPair a, FloatPair b) {
  const float product = rounded_product(a.high, b.high);
  return {product, ::fmaf(a.high, b.high, -product) + (a.high * b.low + a.low * b.high)};
}

INGOT_INLINE FloatPair operator/(FloatPair a, FloatPair b) {
  const float first = a.high / b.high;
  return {first, (a - b * FloatPair(first)).high / b.high};
}

}  // namespace ingot
