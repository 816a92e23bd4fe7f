#include "runtime/scratch.h"

#include <utility>

#include "support/error.h"

namespace ingot::runtime {

void Scratch::reserve(const jit::Binding& binding) {
  grow(arena_, binding.arena_bytes, runtime_.device(), queue_);
  if (grow(counters_, binding.counter_bytes, runtime_.device(), queue_)) {
    queue_.zero(counters_.address, counters_.bytes);
  }
}

Launch Scratch::launch(const jit::BoundStep& step, const std::vector<Address>& addresses) const {
  std::vector<uint64_t> arguments =
      transformed(step.step->buffers, [&](size_t i) { return addresses[i]; });
  arguments.insert(arguments.end(), {address_of(&queue_.fault()), arena() + step.workspace,
                                     counters_.address + step.counters});
  arguments.insert(arguments.end(), step.scalars.begin(), step.scalars.end());
  return {&runtime_.function(*step.program), step.blocks, std::move(arguments), step.maps,
          step.follows};
}

bool grow(Allocation& memory, int64_t bytes, Device& device, Queue& queue) {
  if (bytes <= memory.bytes) return false;
  queue.wait();
  memory = {};
  memory = device.allocate(bytes);
  return true;
}

ir::Tensor download(Queue& queue, ir::DType type, Ints shape, Address address) {
  std::vector<std::byte> data(ir::element_count(shape) * size_of(type));
  queue.download(data, address);
  return {type, std::move(shape), SharedBytes::holding(std::move(data))};
}

void finish(Queue& queue) {
  queue.wait();
  check(std::exchange(queue.fault(), 0) == 0,
        "an index into a tensor is out of range, so the outputs are not valid: check the inputs "
        "that hold "
        "token ids or positions");
}

}  // namespace ingot::runtime
