#include "runtime/memory_pool.h"

#include <bit>

#include "jit/bind.h"

namespace ingot::runtime {
namespace {

/// Two to each doubling, so that a tensor that grows leaves few blocks behind.
int64_t block_size(int64_t bytes) {
  const auto power = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(bytes)));
  return round_up(bytes, std::max(power / 2, jit::kAlignment));
}

}  // namespace

Allocation MemoryPool::take(int64_t bytes) {
  if (bytes == 0) return {};
  std::vector<Allocation>& alike = blocks_[block_size(bytes)];
  for (const Allocation& block : alike) {
    if (block.owner.use_count() == 1) return block;
  }
  bytes_ += alike.emplace_back(runtime_.allocate(block_size(bytes))).bytes;
  return alike.back();
}

}  // namespace ingot::runtime
