// From bound steps to launches.
#pragma once

#include "jit/bind.h"
#include "runtime/runtime.h"

namespace ingot::runtime {

/// The memory that steps work in, which grows to fit and is used again.
class Scratch {
 public:
  Scratch(Runtime& runtime, Queue& queue) : runtime_(runtime), queue_(queue) {}

  /// Makes launches from before this stale.
  void reserve(const jit::Binding& binding);

  [[nodiscard]] Address arena() const { return arena_.address; }
  [[nodiscard]] Address counters() const { return counters_.address; }
  [[nodiscard]] int64_t bytes() const { return arena_.bytes + counters_.bytes; }

  /// `addresses` has an entry for each of the plan's buffers.
  [[nodiscard]] Launch launch(const jit::BoundStep& step,
                              const std::vector<Address>& addresses) const;

 private:
  Runtime& runtime_;
  Queue& queue_;
  Allocation arena_;
  Allocation counters_;
};

/// Replaces `memory` if it is too small, once the queue has done with it. Gives whether it did.
bool grow(Allocation& memory, int64_t bytes, Device& device, Queue& queue);

ir::Tensor download(Queue& queue, ir::DType type, Ints shape, Address address);

/// Waits for the queue, and fails if a kernel met an index out of range.
void finish(Queue& queue);

}  // namespace ingot::runtime
