// Transforms of any length, which need not be known. By Bluestein, each is a convolution with a
// chirp, which two transforms of a power of two can do. Each of their passes is a phase of one
// launch, through the workspace. The chirp's own transform is made as one more row of the first.
//
// Config: Real; kThreads.
#pragma once

#include "butterflies.cuh"
#include "tickets.cuh"

namespace ingot {

struct BluesteinSizes {
  int64 rows;
  int64 length;
  int64 padded;  ///< At least 4, and twice the length less one.
  int64 passes;  ///< Of each transform. All have a radix of 4, but perhaps the last.
  int64 blocks;  ///< In a phase. A thread has four numbers.
};

/// The functors are those of transform_in_block.
template <class Config, class Index, class X, class Epilogue>
INGOT_INLINE void transform_in_phases(const BluesteinSizes& sizes, const Scratch& scratch,
                                      const X& x, const Epilogue& epilogue) {
  using Real = typename Config::Real;
  using Number = Complex<Real>;
  const int64 padded = sizes.padded;
  wait_for_inputs();
  const Ticket ticket(scratch.counters, 2 * sizes.passes * sizes.blocks);
  const unsigned phase = ticket.number() / static_cast<unsigned>(sizes.blocks);
  const bool is_inverse = phase >= sizes.passes;
  const int64 done = int64{1} << 2 * (is_inverse ? phase - sizes.passes : phase);
  const int64 job = (ticket.number() - phase * sizes.blocks) * Config::kThreads + thread_index();
  const int64 row = job / (padded / 4);
  const int64 number = job & (padded / 4 - 1);

  const auto after = [&](unsigned its_phase, int64 its_row) {
    return reinterpret_cast<Number*>(scratch.workspace) +
           (its_phase % 2 * (sizes.rows + 1) + its_row) * padded;
  };
  const auto chirp = [&](int64 i) {
    return turn<Real>(i * i % (2 * sizes.length), 2 * sizes.length);
  };
  const auto get = [&](int64 i) {
    if (phase > 0) {
      const Number z = read(after(phase - 1, row) + i);
      return phase == sizes.passes ? (z * read(after(phase - 1, sizes.rows) + i)).conjugate() : z;
    }
    const int64 distance = row == sizes.rows ? least(i, padded - i) : i;
    if (distance >= sizes.length) return Number{Real(0.0), Real(0.0)};
    const Number factor = chirp(distance);
    return row == sizes.rows ? factor.conjugate()
                             : factor * Number{Real(x(Index(row), Index(i), 0)),
                                               Real(x(Index(row), Index(i), 1))};
  };
  const auto root = [&](int64 steps) { return turn<Real>(steps, padded); };
  const auto put = [&](int64 i, Number z) {
    if (phase + 1 < 2 * sizes.passes) return write(after(phase, row) + i, z);
    if (i >= sizes.length) return;
    const Number y = z.conjugate() * chirp(i) * (Real(1.0) / Real(padded));
    epilogue(Index(row), Index(i), 0, y.real, y.imaginary);
  };

  ticket.wait_for_first(phase * sizes.blocks);
  if (row < sizes.rows + (is_inverse ? 0 : 1)) {
    if (4 * done <= padded) {
      stockham<4, Real>(number, padded, done, get, root, put);
    } else {
#pragma unroll 1
      for (int i = 0; i < 2; ++i) stockham<2, Real>(2 * number + i, padded, done, get, root, put);
    }
  }
  ticket.retire();
}

}  // namespace ingot
