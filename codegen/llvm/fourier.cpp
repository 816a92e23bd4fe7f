#include "codegen/llvm/fourier.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numbers>
#include <utility>

namespace ingot::codegen::llvm_module {
namespace {

/// The real part, and then the imaginary one.
using Complex [[gnu::vector_size(16)]] = double;

/// A butterfly takes the square of its radix. Beyond this, Bluestein's way is quicker.
constexpr int64_t kLargestRadix = 47;

Complex conjugate(Complex z) { return Complex{z[0], -z[1]}; }
Complex times_i(Complex z) { return Complex{-z[1], z[0]}; }
Complex times(Complex z, Complex w) { return z * w[0] + times_i(z) * w[1]; }

/// exp(-2πi · steps / period). Quarter turns come out exactly.
Complex root(int64_t steps, int64_t period) {
  const auto [quadrant, rest] = std::div(steps * 4, period);
  const double angle =
      std::numbers::pi / 2 * static_cast<double>(rest) / static_cast<double>(period);
  Complex z{std::cos(angle), -std::sin(angle)};
  for (int64_t i = 0; i < quadrant; ++i) z = -times_i(z);
  return z;
}

/// Zero if it has no small factor.
int64_t first_radix(int64_t length) {
  if (length % 4 == 0) return 4;
  for (int64_t radix = 2; radix <= kLargestRadix; ++radix) {
    if (length % radix == 0) return radix;
  }
  return 0;
}

bool has_small_factors(int64_t length) {
  while (length > 1 && first_radix(length) != 0) length /= first_radix(length);
  return length <= 1;
}

/// Where a plan's arrays lie.
struct Plan {
  Plan(void* memory, int64_t length)
      : size(has_small_factors(length)
                 ? length
                 : static_cast<int64_t>(std::bit_ceil<uint64_t>(2 * length - 1))),
        roots(static_cast<Complex*>(memory)),
        numbers(roots + size),
        spare(numbers + size),
        gains(spare + size),
        chirp(gains + size) {}

  /// Transforms `numbers`, by Stockham's passes. The two arrays may change places.
  void transform() {
    for (int64_t done = 1; done < size; std::swap(numbers, spare)) {
      const int64_t radix = first_radix(size / done);
      switch (radix) {
        case 2: pass<2>(radix, done); break;
        case 3: pass<3>(radix, done); break;
        case 4: pass<4>(radix, done); break;
        case 5: pass<5>(radix, done); break;
        default: pass<0>(radix, done);
      }
      done *= radix;
    }
  }

  /// After passes whose radices multiply to `done`. `kRadix` is the radix, or else zero.
  template <int64_t kRadix>
  void pass(int64_t given_radix, int64_t done) const {
    const int64_t radix = kRadix != 0 ? kRadix : given_radix;
    const int64_t stride = size / radix;
    std::array<Complex, kRadix != 0 ? kRadix : kLargestRadix> x;
    for (int64_t start = 0; start < stride; start += done) {
      for (int64_t i = 0; i < done; ++i) {
#pragma GCC unroll 5
        for (int64_t digit = 0; digit < radix; ++digit)
          x[digit] = numbers[start + i + digit * stride];
        butterfly<kRadix>(x, radix, stride, [&](int64_t digit, Complex y) {
          spare[start * radix + digit * done + i] =
              digit * start == 0 ? y : times(y, roots[digit * start]);
        });
      }
    }
  }

  template <int64_t kRadix, size_t kRoom>
  void butterfly(const std::array<Complex, kRoom>& x, int64_t radix, int64_t stride,
                 const auto& give) const {
    if constexpr (kRadix == 2) {
      give(0, x[0] + x[1]);
      give(1, x[0] - x[1]);
    } else if constexpr (kRadix == 4) {
      const Complex even = x[0] + x[2];
      const Complex odd = x[1] + x[3];
      const Complex turned = times_i(x[3] - x[1]);
      give(0, even + odd);
      give(1, x[0] - x[2] + turned);
      give(2, even - odd);
      give(3, x[0] - x[2] - turned);
    } else {  // The radix is odd, and opposite digits have conjugate roots.
#pragma GCC unroll 3
      for (int64_t bin = 0; 2 * bin < radix; ++bin) {
        Complex cosines = x[0];
        Complex sines{};
#pragma GCC unroll 2
        for (int64_t digit = 1, steps = bin; 2 * digit < radix; ++digit) {
          cosines += (x[digit] + x[radix - digit]) * roots[steps * stride][0];
          sines += (x[digit] - x[radix - digit]) * roots[steps * stride][1];
          steps += steps + bin < radix ? bin : bin - radix;
        }
        give(bin, bin == 0 ? cosines : cosines + times_i(sines));
        if (bin > 0) give(radix - bin, cosines - times_i(sines));
      }
    }
  }

  /// Bluestein's: any transform is a convolution with a chirp, which two of a power of two can do.
  void transform_by_convolving(int64_t length) {
    for (int64_t i = 0; i < size; ++i)
      numbers[i] = i < length ? times(numbers[i], chirp[i]) : Complex{};
    transform();
    for (int64_t i = 0; i < size; ++i) numbers[i] = conjugate(times(numbers[i], gains[i]));
    transform();
    for (int64_t i = 0; i < length; ++i) numbers[i] = times(conjugate(numbers[i]), chirp[i]);
  }

  int64_t size;  ///< Of its passes: the length, or a power of two that is under four times that.
  Complex* roots;
  Complex* numbers;
  Complex* spare;
  Complex* gains;
  Complex* chirp;
};

}  // namespace

void plan_fft(void* plan, int64_t length) {
  Plan p(plan, length);
  for (int64_t i = 0; i < p.size; ++i) p.roots[i] = root(i, p.size);
  if (p.size == length) return;
  std::fill_n(p.numbers, p.size, Complex{});
  for (int64_t i = 0, square = 0; i < length; square = (square + 2 * i++ + 1) % (2 * length)) {
    p.chirp[i] = root(square, 2 * length);
    p.numbers[i] = p.numbers[(p.size - i) % p.size] = conjugate(p.chirp[i]);
  }
  p.transform();
  for (int64_t i = 0; i < p.size; ++i) p.gains[i] = p.numbers[i] / static_cast<double>(p.size);
}

template <class T>
void fft(const T* real, const T* imaginary, T* real_bins, T* imaginary_bins, void* plan,
         int64_t length) {
  Plan p(plan, length);
  for (int64_t i = 0; i < length; ++i) p.numbers[i] = Complex{real[i], imaginary[i]};
  p.size == length ? p.transform() : p.transform_by_convolving(length);
  for (int64_t i = 0; i < length; ++i) {
    real_bins[i] = static_cast<T>(p.numbers[i][0]);
    imaginary_bins[i] = static_cast<T>(p.numbers[i][1]);
  }
}

template void fft(const float*, const float*, float*, float*, void*, int64_t);
template void fft(const double*, const double*, double*, double*, void*, int64_t);

}  // namespace ingot::codegen::llvm_module
