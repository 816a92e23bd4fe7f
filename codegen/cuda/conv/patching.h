// The ways to divide a convolution into patches. See Patch, in patches.cuh.
#pragma once

#include <numeric>

#include "codegen/cuda/common/functors.h"

namespace ingot::codegen::cuda::conv {

struct Patching {
  int64_t height = 8;
  int64_t width = 16;
  int64_t warps = 4;
  int64_t chunk = 64;  ///< Channels.
  int64_t columns = 64;
  int64_t taps_in_step = 1;
  int64_t stages = 0;  ///< None if warpgroups keep all the weights.
  bool sums_in_half = false;

  bool operator==(const Patching&) const = default;

  [[nodiscard]] bool by_warpgroups() const { return stages == 0; }
  [[nodiscard]] int run_length() const { return static_cast<int>(std::gcd(columns / 4, kRun)); }
};

std::string to_string(const Patching& patching);
/// Of one group.
Sym patches_of(const SlidingWindow& window, const Patching& patching);
int64_t shared_bytes(const MatrixProduct& product, const Patching& patching);

/// Those that the target can run, the most promising first.
std::vector<Patching> list_patchings(const MatrixProduct& product, const Target& target);
/// The first of them, if it is likely to beat an implicit GEMM.
std::optional<Patching> choose_patching(const MatrixProduct& product, const Target& target);

}  // namespace ingot::codegen::cuda::conv
