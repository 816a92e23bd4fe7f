#include "runtime/device/cuda/occupancy.h"

#include <algorithm>

namespace ingot::runtime {
namespace {

/// A kernel with this much keeps tiles there. So it has little use for L1, and is bound by its SM.
constexpr int64_t kBytesOfTiles = 8000;

/// So much for each block that one more than `share` do not fit on an SM.
int64_t shared_bytes_to_admit(int64_t share, const codegen::Target& target) {
  constexpr int64_t kDriverBytes = 1024;
  constexpr int64_t kMargin = 256;
  return std::min(target.sm_shared_bytes / (share + 1) - kDriverBytes + kMargin,
                  target.shared_bytes);
}

}  // namespace

bool uses_pdl(const codegen::Target& target) {
  return target.has(codegen::Feature::Pdl) && !target.cuts_kernels();
}

Occupancy::Occupancy(int64_t residents, int64_t shared_bytes, const codegen::Target& target)
    : residents_(residents), shared_bytes_(shared_bytes), target_(target) {}

LaunchHints Occupancy::hints_for(int64_t blocks) const {
  if (!uses_pdl(target_)) return {shared_bytes_, false};
  const int64_t share = (blocks + target_.processors - 1) / target_.processors;
  const bool has_tiles = shared_bytes_ > kBytesOfTiles;
  // A kernel of several waves gains nothing from an early start, and some lose much.
  const bool is_one_wave = share <= residents_;
  // Otherwise the SMs that are free first would take more than their share.
  const bool is_padded = has_tiles && share > 1 && share < residents_;
  return {std::max(shared_bytes_, is_padded ? shared_bytes_to_admit(share, target_) : 0),
          is_one_wave, is_one_wave || has_tiles};
}

int64_t Occupancy::most_shared_bytes() const {
  return hints_for(2 * target_.processors).shared_bytes;
}

}  // namespace ingot::runtime
