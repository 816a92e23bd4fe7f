#include <bit>
#include <utility>

#include "jit/schedule/bind.h"
#include "runtime/memory/scratch.h"
#include "support/error.h"

namespace ingot::runtime {
namespace {

/// Two to each doubling, so that a tensor that grows leaves few blocks behind.
int64_t block_size(int64_t bytes) {
  const auto power = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(bytes)));
  return round_up(bytes, std::max(power / 2, jit::kAlignment));
}

}  // namespace

void Scratch::borrow(std::optional<Allocation> arena) {
  queue_.retire(arena_.owner);
  is_borrowed_ = arena.has_value();
  arena_ = std::move(arena).value_or(Allocation());
}

void Scratch::reserve(int64_t arena_bytes, int64_t counter_bytes) {
  if (!can_hold(arena_bytes)) {
    fail(Fault::Memory,
         "these inputs need {} bytes of scratch memory, but the context was given {}: give it more",
         arena_bytes, arena_.bytes);
  }
  grow(arena_, arena_bytes, runtime_, queue_);
  if (grow(counters_, counter_bytes, runtime_, queue_))
    queue_.zero(counters_.address, counters_.bytes);
}

void Scratch::keep_for_capture() const {
  queue_.retire(arena_.owner);
  queue_.retire(counters_.owner);
}

Launch Scratch::launch(const jit::BoundStep& step, const Kernels& kernels,
                       const std::vector<Address>& addresses) const {
  std::vector<uint64_t> arguments =
      transformed(step.step->buffers, [&](size_t i) { return addresses[i]; });
  arguments.insert(arguments.end(), {faults_.word_for(*step.step), arena() + step.workspace,
                                     counters_.address + step.counters});
  arguments.insert(arguments.end(), step.scalars.begin(), step.scalars.end());
  return {&kernels[*step.program], step.blocks, std::move(arguments), step.maps, step.follows};
}

bool grow(Allocation& memory, int64_t bytes, Runtime& runtime, Queue& queue) {
  if (bytes <= memory.bytes) return false;
  queue.retire(memory.owner);
  memory = {};
  memory = runtime.allocate(bytes);
  return true;
}

ir::Tensor download(Queue& queue, ir::DType type, Ints shape, Address address) {
  std::vector<std::byte> data(ir::element_count(shape) * size_of(type));
  queue.download(data, address);
  return {type, std::move(shape), SharedBytes::holding(std::move(data))};
}

Allocation MemoryPool::take(int64_t bytes) {
  if (bytes == 0) return {};
  std::vector<Allocation>& alike = blocks_[block_size(bytes)];
  for (const Allocation& block : alike) {
    if (block.owner.use_count() == 1) return block;
  }
  bytes_ += alike.emplace_back(source_(block_size(bytes))).bytes;
  return alike.back();
}

}  // namespace ingot::runtime
