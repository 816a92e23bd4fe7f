#include "runtime/exec/device_state.h"

namespace ingot::runtime {

DeviceState::DeviceState(Runtime& of_device, std::optional<void*> stream, FaultLog* log)
    : runtime(of_device),
      queue(runtime.device().make_queue(stream)),
      scratch(runtime, *queue, log != nullptr ? *log : queue->faults()),
      spare_scratch(runtime, *queue, log != nullptr ? *log : queue->faults()),
      pool([this](int64_t bytes) { return runtime.allocate(bytes); }),
      pinned([this](int64_t bytes) { return runtime.device().allocate_on_host(bytes); }) {}

/// In pieces, so that one goes up to the other GPU while the next comes down.
Allocation DeviceState::send(Address from, DeviceState& other, Address to, int64_t bytes) {
  constexpr int64_t kMostPieces = 16;
  constexpr int64_t kLeastPieceBytes = 512 << 10;
  if (!sender) sender = runtime.device().make_queue({});
  const Allocation tray = pinned.take(bytes);
  const int64_t piece = round_up(ceil_div(bytes, kMostPieces), kLeastPieceBytes);
  sender->follow(*queue);
  for (int64_t at = 0; at < bytes; at += piece) {
    sender->copy(tray.address + at, from + at, std::min(piece, bytes - at));
    other.queue->follow(*sender);
    other.queue->copy(to + at, tray.address + at, std::min(piece, bytes - at));
  }
  return tray;
}

void DeviceState::await_sending() {
  if (sender) queue->follow(*sender);
}

DeviceStates make_device_states(Runtime& runtime, std::optional<void*> stream) {
  DeviceStates states;
  FaultLog& faults = states.emplace_back(runtime, stream, nullptr).queue->faults();
  for (size_t i = 1; i < runtime.device_count(); ++i)
    states.emplace_back(runtime.on(i), std::nullopt, &faults);
  return states;
}

}  // namespace ingot::runtime
