#include "runtime/exec/count_table.h"

#include <thread>
#include <utility>

#include "support/progress.h"

namespace ingot::runtime {

CountTable::CountTable(const jit::Schedule& schedule, DeviceState& device)
    : counts_(schedule.counts),
      device_(device),
      has_loops_(std::ranges::any_of(schedule.graph.flow(), [&](ir::Value x) {
        return x->is<ir::flow::Loop>() && counts_.is_on_device(x);
      })) {
  if (counts_.device_flow.empty()) return;
  memory_ = device.runtime.allocate((counts_.table_words() + 1) * int64_t{sizeof(int64_t)});
  device.queue->zero(memory_.address, memory_.bytes);
}

Address CountTable::address(bool has_been_steered) const {
  return word(has_been_steered ? 0 : counts_.table_words());
}

bool CountTable::learn(ir::Bounds& sizes) const {
  await_loops();
  Ints words(counts_.table_words());
  device_.queue->download(std::as_writable_bytes(std::span(words)), memory_.address);
  device_.queue->faults().report();
  for (const std::string& name : std::exchange(sizes.open, {}))
    sizes.sizes[name] = words[counts_.table.at(name).slot];
  return words[codegen::kDecisionSlot] != 0;
}

void CountTable::await_loops() const {
  if (!has_loops_ || !is_progress_observed() || device_.queue->is_captured()) return;
  const std::shared_ptr<const Event> end = device_.queue->mark();
  if (end->is_reached()) return;
  try {
    for (const Stage stage("run"); !end->is_reached(); std::this_thread::yield()) Stage::poll();
  } catch (const Cancelled&) {
    // Again and again, since each inference that is still to start clears the word.
    const int64_t failed = 1;
    for (const auto beside = device_.runtime.device().make_queue({}); !end->is_reached();) {
      beside->upload(word(codegen::kFailedSlot), std::as_bytes(std::span(&failed, 1)));
      beside->wait();
    }
    throw;
  }
}

}  // namespace ingot::runtime
