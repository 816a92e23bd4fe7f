// What a context has on one of its runtime's devices.
#pragma once

#include "runtime/memory/scratch.h"

namespace ingot::runtime {

struct DeviceState {
  /// Its kernels tell `log` of their faults, if there is one, and else its queue's own.
  DeviceState(Runtime& of_device, std::optional<void*> stream, FaultLog* log);

  /// Copies to another device through the host's pinned memory, since GeForce cards cannot reach
  /// each other's. It goes after the work so far of both, and holds up only the other's. Gives that
  /// memory, which like the source must stay until the other has done its work.
  Allocation send(Address from, DeviceState& other, Address to, int64_t bytes);
  /// The work that comes next may then write over what was sent.
  void await_sending();

  [[nodiscard]] int64_t bytes() const {
    return scratch.bytes() + spare_scratch.bytes() + pool.bytes();
  }

  Runtime& runtime;
  std::unique_ptr<Queue> queue;
  Scratch scratch;
  /// For subgraphs whose needs no app could have known, if they outgrow what it lent.
  Scratch spare_scratch;
  MemoryPool pool;  ///< For the tensors that subgraphs pass to each other.
  MemoryPool pinned;
  std::unique_ptr<Queue> sender{};
};

/// The first has the queue that the app knows. All of an inference lies within that one's order.
using DeviceStates = std::deque<DeviceState>;

DeviceStates make_device_states(Runtime& runtime, std::optional<void*> stream);

}  // namespace ingot::runtime
