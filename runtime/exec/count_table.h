// A context's count table, as the host sees it. See codegen/spec/steering.h.
#pragma once

#include "jit/schedule/schedule.h"
#include "runtime/exec/device_state.h"

namespace ingot::runtime {

class CountTable {
 public:
  /// It takes no memory if the host does all the schedule's flow.
  CountTable(const jit::Schedule& schedule, DeviceState& device);

  /// Until an inference's first steering kernel, the table may tell of the last one's failure. So
  /// kernels before that are given a word of zero in its place.
  [[nodiscard]] Address address(bool has_been_steered) const;
  [[nodiscard]] Address decision() const { return word(codegen::kDecisionSlot); }
  [[nodiscard]] int64_t bytes() const { return memory_.bytes; }

  /// Waits for the work so far, and fails if that went wrong. No size is open after this. Gives the
  /// last decision.
  bool learn(ir::Bounds& sizes) const;
  /// Waits for loops on the device, where that can be cancelled. They then stop after their trip.
  void await_loops() const;

 private:
  [[nodiscard]] Address word(int64_t slot) const {
    return memory_.address + slot * sizeof(int64_t);
  }

  const jit::Counts& counts_;
  DeviceState& device_;
  Allocation memory_;
  bool has_loops_;
};

}  // namespace ingot::runtime
