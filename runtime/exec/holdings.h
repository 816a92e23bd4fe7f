// The tensors that the tasks of one inference pass to each other. It moves those that another
// device needs.
#pragma once

#include "runtime/exec/ports.h"
#include "runtime/exec/subgraph_runner.h"

namespace ingot::runtime {

class Holdings {
 public:
  explicit Holdings(ExecutionState& state) : state_(&state) {}

  [[nodiscard]] DeviceTensor allocate(ir::Value like, Ints shape, size_t device) const;
  void hold(ir::Value value, DeviceTensor tensor);
  void release(ir::Value value);

  [[nodiscard]] bool has(ir::Value value) const { return held_.contains(value->id); }
  /// Wherever it is.
  [[nodiscard]] const DeviceTensor& read(ir::Value value) const;
  const DeviceTensor& read(ir::Value value, size_t device);

  DeviceTensor moved(const DeviceTensor& tensor, int64_t bytes, size_t device);
  void send(const DeviceTensor& tensor, int64_t bytes, size_t device, Address to);
  /// As soon as it is known, so that it crosses while its own device works on.
  void send_to_readers(ir::Value value);

  /// Gives a stack of `count` items room for one more. It doubles as it fills, since a loop's limit
  /// may be far beyond its trips.
  void make_room(DeviceTensor& stack, int64_t count, int64_t item_bytes) const;

 private:
  ExecutionState* state_;
  std::unordered_map<int, DeviceTensor> held_;
  std::unordered_map<int, std::map<size_t, DeviceTensor>> copies_;  ///< Of those, on other devices.
  std::vector<Allocation> in_flight_;  ///< What copies between devices may still be reading.
};

inline int64_t bytes_of(ir::Value like, const Ints& shape) {
  return ir::element_count(shape) * size_of(like->type);
}

}  // namespace ingot::runtime
