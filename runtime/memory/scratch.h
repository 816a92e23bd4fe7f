// From bound steps to launches.
#pragma once

#include <map>

#include "jit/schedule/bind.h"
#include "runtime/device/fault_log.h"
#include "runtime/kernels/runtime.h"

namespace ingot::runtime {

/// The memory that steps work in, which grows to fit and is used again.
class Scratch {
 public:
  Scratch(Runtime& runtime, Queue& queue) : Scratch(runtime, queue, queue.faults()) {}
  Scratch(Runtime& runtime, Queue& queue, FaultLog& faults)
      : runtime_(runtime), queue_(queue), faults_(faults) {}

  /// The app's memory for the arena, which then cannot grow. Nothing ends the loan.
  void borrow(std::optional<Allocation> arena);
  [[nodiscard]] bool can_hold(int64_t arena_bytes) const {
    return !is_borrowed_ || arena_bytes <= arena_.bytes;
  }
  /// Makes launches from before this stale.
  void reserve(int64_t arena_bytes, int64_t counter_bytes);
  /// For the launches that the app is capturing.
  void keep_for_capture() const;

  [[nodiscard]] Address arena() const { return arena_.address; }
  [[nodiscard]] Address counters() const { return counters_.address; }
  /// That it owns.
  [[nodiscard]] int64_t bytes() const {
    return (is_borrowed_ ? 0 : arena_.bytes) + counters_.bytes;
  }

  /// `addresses` has an entry for each of the plan's buffers.
  [[nodiscard]] Launch launch(const jit::BoundStep& step, const Kernels& kernels,
                              const std::vector<Address>& addresses) const;

 private:
  Runtime& runtime_;
  Queue& queue_;
  FaultLog& faults_;
  Allocation arena_;
  bool is_borrowed_ = false;
  Allocation counters_;  ///< They must stay zero between launches, so they are never the app's.
};

/// Replaces `memory` if it is too small, once the queue has done with it. Gives whether it did.
bool grow(Allocation& memory, int64_t bytes, Runtime& runtime, Queue& queue);

ir::Tensor download(Queue& queue, ir::DType type, Ints shape, Address address);

// Device memory for the tensors that subgraphs pass to each other, whose sizes no plan can know.

/// For one queue, whose order makes it safe to use a block again while kernels may still read it.
class MemoryPool {
 public:
  using Source = std::function<Allocation(int64_t bytes)>;

  explicit MemoryPool(Source source) : source_(std::move(source)) {}

  /// At least this many bytes. They come back when the last copy of the result goes.
  Allocation take(int64_t bytes);
  [[nodiscard]] int64_t bytes() const { return bytes_; }

 private:
  Source source_;
  std::map<int64_t, std::vector<Allocation>> blocks_;  ///< By size.
  int64_t bytes_ = 0;
};

}  // namespace ingot::runtime
