#include "capture_replay/weight_digests.h"

namespace ingot::capture {

Digest WeightDigests::of(const SharedBytes& weight) {
  if (weight.bytes.size() < kLargeWeightBytes) return digest_of(weight.bytes);
  const std::pair<const void*, size_t> place(weight.bytes.data(), weight.bytes.size());
  std::unique_lock lock(mutex_);
  const auto found = by_place_.find(place);
  if (found != by_place_.end() && !found->second.owner.expired()) return found->second.digest;

  lock.unlock();
  const Digest digest = digest_of(weight.bytes);
  lock.lock();
  by_place_[place] = {weight.owner, digest};
  if (by_place_.size() > next_sweep_) {
    std::erase_if(by_place_, [](const auto& entry) { return entry.second.owner.expired(); });
    next_sweep_ = 2 * by_place_.size();
  }
  return digest;
}

}  // namespace ingot::capture
