// A trace names a weight by its hash, and an engine checks it by the same. So that a captured build
// takes that once, it is remembered for as long as the weight lives.
#pragma once

#include <map>
#include <mutex>

#include "support/hash.h"

namespace ingot::capture {

/// Smaller weights are hashed faster than they could be looked up.
constexpr size_t kLargeWeightBytes = size_t{1} << 16;

/// Safe on any thread.
class WeightDigests {
 public:
  /// The bytes must not change while their owner lives.
  Digest of(const SharedBytes& weight);

 private:
  struct Known {
    /// Once it is gone, other bytes may have come to lie in that place.
    std::weak_ptr<const void> owner;
    Digest digest;
  };

  std::mutex mutex_;
  std::map<std::pair<const void*, size_t>, Known> by_place_;
  size_t next_sweep_ = 0;
};

}  // namespace ingot::capture
