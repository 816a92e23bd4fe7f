// The order of a warp's epilogues. Each loads what it needs, and gives a function that takes the
// sums of its run and stores. Loads go before the stores of other runs, which the compiler could
// not arrange: it must assume that a store changes what the next load reads.
//
// These are loops, so that the optimizer simplifies one epilogue before it makes the copies.
#pragma once

#include "math.cuh"

namespace ingot {

/// Room for a lambda, which has no value by default and cannot be assigned.
template <class T>
union Later {
  INGOT_INLINE Later() {}  // NOLINT(modernize-use-equals-default)
  T value;
};

/// Makes the loads of up to `kMost` runs, then calls `meanwhile`, and if that gives true, stores.
template <int kMost, class Begin, class Sums, class Meanwhile>
INGOT_INLINE void finish_runs(const Begin& begin, const Sums& sums, const Meanwhile& meanwhile,
                              int first = 0, int end = kMost) {
  Later<decltype(begin(0))> finishes[kMost];
#pragma unroll
  for (int i = kMost - 1; i >= 0; --i) {
    if (first + i < end) new (&finishes[i].value) auto(begin(first + i));
  }
  if (!meanwhile()) return;
#pragma unroll
  for (int i = 0; i < kMost; ++i) {
    if (first + i < end) finishes[i].value(sums(first + i));
  }
}

/// Finishes runs a few at a time, to bound the registers that loads wait in.
template <int kRuns, int kAtOnce, class Begin, class Sums>
INGOT_INLINE void finish_in_batches(const Begin& begin, const Sums& sums) {
#pragma unroll
  for (int first = 0; first < kRuns; first += kAtOnce)
    finish_runs<kAtOnce>(begin, sums, [] { return true; }, first, kRuns);
}

}  // namespace ingot
