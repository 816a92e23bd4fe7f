// Complex numbers, roots of unity, and short transforms in registers. `Real` is float, FloatPair or
// double.
#pragma once

#include "float_pair.cuh"

namespace ingot {

template <class Real>
struct alignas(2 * sizeof(Real)) Complex {
  Real real;
  Real imaginary;

  INGOT_INLINE constexpr Complex operator+(const Complex& z) const {
    return {real + z.real, imaginary + z.imaginary};
  }
  INGOT_INLINE constexpr Complex operator-(const Complex& z) const {
    return {real - z.real, imaginary - z.imaginary};
  }
  INGOT_INLINE constexpr Complex operator*(const Complex& z) const {
    return {real * z.real - imaginary * z.imaginary, real * z.imaginary + imaginary * z.real};
  }
  INGOT_INLINE constexpr Complex operator*(Real x) const { return {real * x, imaginary * x}; }
  INGOT_INLINE constexpr Complex conjugate() const { return {real, -imaginary}; }

  /// Times (-i) to this power.
  INGOT_INLINE constexpr Complex after_quarters(unsigned count) const {
    const Complex z = count % 2 == 0 ? *this : Complex{imaginary, -real};
    return count % 4 < 2 ? z : Complex{-z.real, -z.imaginary};
  }
};

/// exp(-2πi · steps / period), for 0 <= steps <= period. Whole quarters are taken out in integers,
/// so they come out exactly, and Taylor's series has at most an eighth of a turn left to do.
template <class Real, class Integer>
INGOT_INLINE constexpr Complex<Real> turn(Integer steps, Integer period) {
  using Exact = Either<kIsSame<Real, FloatPair>, int64, Integer>;
  const Integer quarters = (4 * steps + period / 2) / period;
  const Real angle =
      Real(Exact{4 * steps - quarters * period}) / Real(Exact{period}) * Real(1.5707963267948966);
  const Real square = angle * angle;
  const Real one(1.0);
  Real cosine = one;
  Real sine = one;
#pragma unroll
  for (int n = sizeof(Real) == 4 ? 10 : 18; n > 0; n -= 2) {
    cosine = one - cosine * square * Real(1.0 / (n * (n - 1)));
    sine = one - sine * square * Real(1.0 / (n * (n + 1)));
  }
  return Complex<Real>{cosine, -(sine * angle)}.after_quarters(quarters);
}

template <int kPeriod>
struct Roots {
  constexpr Roots() {
    for (int i = 0; i < kPeriod; ++i) at[i] = turn<double>(i, kPeriod);
  }

  Complex<double> at[kPeriod] = {};
};

constexpr int least_factor(int n, int from = 2) {
  return n % from == 0 ? from : least_factor(n, from + 1);
}

/// Transforms `z` in place. A prime length pairs each element with its mirror image, whose root is
/// the conjugate. Any other is Cooley and Tukey's.
template <int kRadix, class Real>
INGOT_INLINE void butterfly(Complex<Real> (&z)[kRadix]) {
  constexpr Roots<kRadix> kRoots;
  const auto root = [&](int steps) {
    return Complex<Real>{Real(kRoots.at[steps].real), Real(kRoots.at[steps].imaginary)};
  };
  if constexpr (kRadix == 1) {
    return;
  } else if constexpr (constexpr int kFactor = least_factor(kRadix); kFactor < kRadix) {
    constexpr int kRest = kRadix / kFactor;
    Complex<Real> parts[kFactor][kRest];
#pragma unroll
    for (int i = 0; i < kRadix; ++i) parts[i % kFactor][i / kFactor] = z[i];
#pragma unroll
    for (auto& part : parts) butterfly(part);
#pragma unroll
    for (int k = 0; k < kRest; ++k) {
      Complex<Real> across[kFactor];
#pragma unroll
      for (int i = 0; i < kFactor; ++i) {
        across[i] = 4 * i * k % kRadix == 0 ? parts[i][k].after_quarters(4 * i * k / kRadix)
                                            : parts[i][k] * root(i * k);
      }
      butterfly(across);
#pragma unroll
      for (int i = 0; i < kFactor; ++i) z[k + i * kRest] = across[i];
    }
  } else if constexpr (kRadix == 2) {
    const Complex<Real> difference = z[0] - z[1];
    z[0] = z[0] + z[1];
    z[1] = difference;
  } else {
    constexpr int kPairs = kRadix / 2;
    const Complex<Real> first = z[0];
    Complex<Real> sums[kPairs];
    Complex<Real> differences[kPairs];
#pragma unroll
    for (int i = 0; i < kPairs; ++i) {
      sums[i] = z[1 + i] + z[kRadix - 1 - i];
      differences[i] = z[1 + i] - z[kRadix - 1 - i];
      z[0] = z[0] + sums[i];
    }
#pragma unroll
    for (int k = 1; k <= kPairs; ++k) {
      Complex<Real> even = first + sums[0] * root(k).real;
      Complex<Real> odd = differences[0] * root(k).imaginary;
#pragma unroll
      for (int i = 1; i < kPairs; ++i) {
        even = even + sums[i] * root((i + 1) * k % kRadix).real;
        odd = odd + differences[i] * root((i + 1) * k % kRadix).imaginary;
      }
      z[k] = even - odd.after_quarters(1);
      z[kRadix - k] = even + odd.after_quarters(1);
    }
  }
}

// One butterfly of a pass of Stockham's transform, after passes whose radices multiply to `done`.
// root(steps) is of the whole length.

template <int kRadix, class Real, class Integer, class Get, class Root>
INGOT_INLINE void twiddled_butterfly(Complex<Real> (&z)[kRadix], Integer number, Integer length,
                                     Integer done, const Get& get, const Root& root) {
  const Integer bin = modulo(number, done);
#pragma unroll
  for (int i = 0; i < kRadix; ++i) z[i] = get(number + i * (length / kRadix));
#pragma unroll
  for (int i = 1; i < kRadix; ++i) {
    if (done > 1) z[i] = z[i] * root(i * bin * (length / kRadix / done));
  }
  butterfly(z);
}

template <int kRadix, class Real, class Integer, class Put>
INGOT_INLINE void put_in_order(const Complex<Real> (&z)[kRadix], Integer number, Integer done,
                               const Put& put) {
  const Integer bin = modulo(number, done);
#pragma unroll
  for (int i = 0; i < kRadix; ++i) put((number - bin) * kRadix + bin + i * done, z[i]);
}

template <int kRadix, class Real, class Integer, class Get, class Root, class Put>
INGOT_INLINE void stockham(Integer number, Integer length, Integer done, const Get& get,
                           const Root& root, const Put& put) {
  Complex<Real> z[kRadix];
  twiddled_butterfly(z, number, length, done, get, root);
  put_in_order(z, number, done, put);
}

}  // namespace ingot
