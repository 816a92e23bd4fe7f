// Transforms of a few rows by one block. The first pass reads the operand and the last makes the
// result, and between passes rows take turns in two halves of shared memory.
//
// A filter goes on with a second transform, whose radices are in reverse. So the last butterfly of
// the first has the numbers of the second's first, and does that too.
//
// Config: Real; kFilters; kLength; kRows; kThreads; kPitch, of a row in shared memory; kReadsAcross
// and kWritesAcross, if memory runs from row to row rather than along one.
#pragma once

#include "butterflies.cuh"

namespace ingot {

template <class Config, int kDone, int kPass, int kRadix, int... kLater, class Index, class X,
          class Epilogue, class... Gains>
INGOT_INLINE void run_passes(Index top, int rows, const X& x, const Epilogue& epilogue,
                             const Gains&... gains) {
  using Real = typename Config::Real;
  using Number = Complex<Real>;
  constexpr int kInRow = Config::kLength / kRadix;
  constexpr bool kIsLast = sizeof...(kLater) == 0;
  constexpr bool kTurnsBack = kDone * kRadix == Config::kLength && sizeof...(Gains) > 0;
  constexpr bool kGoesAcross =
      (kPass == 0 && Config::kReadsAcross) || (kIsLast && Config::kWritesAcross);
  // The roots come first. A gap after each 16 numbers spreads a pass's writes over the banks.
  const auto slot = [](int pass, int row, unsigned i) -> unsigned {
    return (Config::kLength + (pass % 2 * Config::kRows + row) * Config::kPitch + i + i / 16) *
           sizeof(Number);
  };
#pragma unroll 1
  for (unsigned job = thread_index(); job < Config::kRows * kInRow; job += Config::kThreads) {
    const int row = kGoesAcross ? job % Config::kRows : job / kInRow;
    const int number = kGoesAcross ? job / Config::kRows : job % kInRow;
    if (row >= rows) continue;
    const auto get = [&](int i) {
      if constexpr (kPass == 0) {
        return Number{Real(x(top + row, i, 0)), Real(x(top + row, i, 1))};
      } else {
        return read_shared<Number>(slot(kPass - 1, row, i));
      }
    };
    const auto root = [](int steps) { return read_shared<Number>(steps * sizeof(Number)); };
    const auto put = [&](int i, Number z) {
      if constexpr (kIsLast) {
        epilogue(top + row, i, 0, z.real, Config::kFilters ? -z.imaginary : z.imaginary);
      } else {
        write_shared(slot(kPass, row, i), z);
      }
    };
    Number z[kRadix];
    twiddled_butterfly(z, number, Config::kLength, kDone, get, root);
    if constexpr (kTurnsBack) {
#pragma unroll
      for (int i = 0; i < kRadix; ++i) {
        const int bin = number + i * kInRow;
        z[i] = (z[i] * ... * Number{Real(gains(0, bin, 0)), Real(gains(0, bin, 1))}).conjugate();
      }
      butterfly(z);
    }
    put_in_order(z, number, kTurnsBack ? 1 : kDone, put);
  }
  if constexpr (!kIsLast) {
    sync_block();
    if constexpr (kTurnsBack) {
      run_passes<Config, kRadix, kPass + 1, kLater...>(top, rows, x, epilogue);
    } else {
      run_passes<Config, kDone * kRadix, kPass + 1, kLater...>(top, rows, x, epilogue, gains...);
    }
  }
}

/// x(row, i, part) gives an element, and epilogue(row, bin, 0, real, imaginary) takes a result.
template <class Config, int... kRadices, class Index, class X, class Epilogue, class... Gains>
INGOT_INLINE void transform_in_block(unsigned block, Index rows, const X& x,
                                     const Epilogue& epilogue, const Gains&... gains) {
  using Real = typename Config::Real;
  if constexpr (sizeof...(kRadices) > 1) {
    for (int i = thread_index(); i < Config::kLength; i += Config::kThreads)
      write_shared(i * sizeof(Complex<Real>), turn<Real>(i, Config::kLength));
  }
  wait_for_inputs();
  const Index top = static_cast<Index>(block) * Config::kRows;
  run_passes<Config, 1, 0, kRadices...>(top, least(rows - top, Config::kRows), x, epilogue,
                                        gains...);
}

}  // namespace ingot
