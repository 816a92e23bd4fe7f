#include "runtime/exec/holdings.h"

#include "support/error.h"

namespace ingot::runtime {

DeviceTensor Holdings::allocate(ir::Value like, Ints shape, size_t device) const {
  const int64_t bytes = bytes_of(like, shape);
  return {std::move(shape), state_->devices[device].pool.take(bytes), device};
}

void Holdings::hold(ir::Value value, DeviceTensor tensor) {
  held_[value->id] = std::move(tensor);
  copies_.erase(value->id);
}

void Holdings::release(ir::Value value) {
  held_.erase(value->id);
  copies_.erase(value->id);
}

const DeviceTensor& Holdings::read(ir::Value value) const {
  const auto found = held_.find(value->id);
  if (found == held_.end()) bug("%{} is read before it is computed", value->id);
  return found->second;
}

const DeviceTensor& Holdings::read(ir::Value value, size_t device) {
  const DeviceTensor& own = read(value);
  if (own.device == device) return own;
  std::map<size_t, DeviceTensor>& copies = copies_[value->id];
  if (copies.contains(device)) return copies[device];
  // A frame takes its gaps along.
  return copies[device] = moved(
             own, value->is<ir::Input>() ? own.memory.bytes : bytes_of(value, own.shape), device);
}

DeviceTensor Holdings::moved(const DeviceTensor& tensor, int64_t bytes, size_t device) {
  if (tensor.device == device) return tensor;
  DeviceTensor copy{tensor.shape, state_->devices[device].pool.take(bytes), device};
  send(tensor, bytes, device, copy.memory.address);
  return copy;
}

void Holdings::send(const DeviceTensor& tensor, int64_t bytes, size_t device, Address to) {
  DeviceStates& devices = state_->devices;
  in_flight_.push_back(tensor.memory);
  in_flight_.push_back(
      devices[tensor.device].send(tensor.memory.address, devices[device], to, bytes));
  state_->stats.crossing_bytes += bytes;
}

void Holdings::send_to_readers(ir::Value value) {
  const auto& readers = state_->model.schedule().readers;
  if (const auto found = readers.find(value->id); found != readers.end()) {
    for (const size_t device : found->second) read(value, device);
  }
}

void Holdings::make_room(DeviceTensor& stack, int64_t count, int64_t item_bytes) const {
  if ((count + 1) * item_bytes <= stack.memory.bytes) return;
  DeviceState& device = state_->devices[stack.device];
  Allocation larger = device.pool.take((2 * count + 1) * item_bytes);
  device.queue->copy(larger.address, stack.memory.address, count * item_bytes);
  stack.memory = std::move(larger);
}

}  // namespace ingot::runtime
