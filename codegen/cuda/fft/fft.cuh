// Transforms of a few rows by one block. The first pass reads the operand and the last makes the
// result, and between passes rows take turns in two halves of shared memory.
//
// Config: Real; kLength; kRows; kThreads; kPitch, of a row in shared memory; kReadsAcross and
// kWritesAcross, if memory runs from row to row rather than along one.
#pragma once

#include "butterflies.cuh"

namespace ingot {

template <class Config, int kDone, int kPass, int kRadix, int... kLater, class Index, class X,
          class Epilogue>
INGOT_INLINE void run_passes(Index top, int rows, const X& x, const Epilogue& epilogue) {
  using Real = typename Config::Real;
  using Number = Complex<Real>;
  constexpr int kInRow = Config::kLength / kRadix;
  constexpr bool kIsLast = sizeof...(kLater) == 0;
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
    stockham<kRadix, Real>(number, Config::kLength, kDone, get, root, [&](int i, Number z) {
      if constexpr (kIsLast) {
        epilogue(top + row, i, 0, z.real, z.imaginary);
      } else {
        write_shared(slot(kPass, row, i), z);
      }
    });
  }
  if constexpr (!kIsLast) {
    sync_block();
    run_passes<Config, kDone * kRadix, kPass + 1, kLater...>(top, rows, x, epilogue);
  }
}

/// x(row, i, part) gives an element, and epilogue(row, bin, 0, real, imaginary) takes a result.
template <class Config, int... kRadices, class Index, class X, class Epilogue>
INGOT_INLINE void transform_in_block(unsigned block, Index rows, const X& x,
                                     const Epilogue& epilogue) {
  using Real = typename Config::Real;
  if constexpr (sizeof...(kRadices) > 1) {
    for (int i = thread_index(); i < Config::kLength; i += Config::kThreads)
      write_shared(i * sizeof(Complex<Real>), turn<Real>(i, Config::kLength));
  }
  wait_for_inputs();
  const Index top = static_cast<Index>(block) * Config::kRows;
  run_passes<Config, 1, 0, kRadices...>(top, least(rows - top, Config::kRows), x, epilogue);
}

}  // namespace ingot
