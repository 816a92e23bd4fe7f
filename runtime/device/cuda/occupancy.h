// With PDL, a kernel's blocks take whatever room the kernel before it leaves. This sees to it that
// there is room, and that they spread evenly over it.
#pragma once

#include "codegen/target.h"

namespace ingot::runtime {

bool uses_pdl(const codegen::Target& target);

/// Of one launch.
struct LaunchHints {
  int64_t shared_bytes = 0;
  bool starts_early = true;
  /// Whether to give shared memory all that it may take of L1. An SM must be empty to divide them
  /// otherwise, so only kernels that agree on it can overlap.
  bool takes_carveout = false;
};

/// How the blocks of one kernel fit on a GPU.
class Occupancy {
 public:
  Occupancy() = default;
  /// An SM can hold `residents` of them.
  Occupancy(int64_t residents, int64_t shared_bytes, const codegen::Target& target);

  [[nodiscard]] LaunchHints hints_for(int64_t blocks) const;
  /// That any launch will ask for.
  [[nodiscard]] int64_t most_shared_bytes() const;

 private:
  int64_t residents_ = 0;
  int64_t shared_bytes_ = 0;
  codegen::Target target_;
};

}  // namespace ingot::runtime
