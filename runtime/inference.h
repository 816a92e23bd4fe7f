// One inference, or one segment of it, with everything decided: its sizes, its programs and its
// addresses.
#pragma once

#include <deque>

#include "runtime/model.h"
#include "runtime/scratch.h"

namespace ingot::runtime {

struct Inference {
  ir::SymValues sizes;
  const LoadedPlan* loaded = nullptr;
  std::deque<codegen::Program> tuned{};  ///< Those that steps use in place of the plan's own.
  jit::Binding binding{};
  std::vector<Address> addresses{};  ///< Of the plan's buffers.
  Launches launches{};               ///< One for each of the binding's steps.
};

/// What names a step's work on a kind of device. Steps with equal keys take equally long.
Digest work_key(const jit::Step& step, const ir::SymValues& sizes, const std::string& device);

/// Decides all but the addresses, taking the tactics that tuning found if there are any.
std::unique_ptr<Inference> bind_inference(Model& model, ir::SymValues sizes, size_t segment = 0);

/// Decides the addresses and the launches. The scratch memory has room for the binding.
void place(Inference& inference, const std::vector<Address>& inputs,
           const std::vector<Address>& outputs, const Scratch& scratch);

using Observer = std::function<void(const Inference&)>;

}  // namespace ingot::runtime
