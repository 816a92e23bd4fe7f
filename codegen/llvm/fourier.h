// The discrete Fourier transform of a row of any length, in O(n log n) and in float64.
#pragma once

#include <cstdint>

namespace ingot::codegen::llvm_module {

/// Works out the roots for this length. `plan` has 16 * (17 * length + 1) bytes, and serves any
/// number of rows, one at a time.
void plan_fft(void* plan, int64_t length);

/// The real parts and the imaginary ones lie apart.
template <class T>
void fft(const T* real, const T* imaginary, T* real_bins, T* imaginary_bins, void* plan,
         int64_t length);

}  // namespace ingot::codegen::llvm_module
