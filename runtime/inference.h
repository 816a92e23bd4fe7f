// One inference, or one segment of it, with everything decided: its sizes, its programs and its
// addresses.
#pragma once

#include "runtime/constants.h"
#include "runtime/scratch.h"

namespace ingot::runtime {

struct Inference {
  /// Decides all but the addresses.
  Inference(const jit::Plan& of_plan, Edition in_edition, ir::SymValues for_sizes);

  /// For other values of the sizes that are mere arguments.
  void shift(const ir::SymValues& other_sizes);
  [[nodiscard]] int64_t arena_bytes(const Placement& constants) const;
  /// Decides the addresses and the launches. The scratch memory has room for them.
  void place(const std::vector<Address>& inputs, const std::vector<Address>& outputs,
             const Placement& constants, const Scratch& scratch);
  [[nodiscard]] bool streams_weights() const;

  const jit::Plan* plan;
  Edition edition;
  ir::SymValues sizes;
  jit::Binding binding;
  std::vector<Address> addresses;  ///< Of the plan's buffers.
  Launches launches;               ///< One for each of the binding's steps.
};

using Observer = std::function<void(const Inference&)>;

}  // namespace ingot::runtime
