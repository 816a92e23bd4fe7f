#include "runtime/inference.h"

namespace ingot::runtime {

Inference::Inference(const jit::Plan& of_plan, Edition in_edition, ir::SymValues for_sizes)
    : plan(&of_plan),
      edition(std::move(in_edition)),
      sizes(std::move(for_sizes)),
      binding(schedule(*plan, bind_steps(*edition.steps, sizes), sizes)) {}

void Inference::shift(const ir::SymValues& other_sizes) {
  for (jit::BoundStep& step : binding.steps) {
    jit::BoundStep shifted = bind_step(*step.step, *step.program, other_sizes);
    step.scalars = std::move(shifted.scalars);
    step.maps = std::move(shifted.maps);
  }
  sizes = other_sizes;
}

/// The window comes last.
int64_t Inference::arena_bytes(const Placement& constants) const {
  return round_up(binding.arena_bytes, jit::kAlignment) + constants.window_bytes;
}

void Inference::place(const std::vector<Address>& inputs, const std::vector<Address>& outputs,
                      const Placement& constants, const Scratch& scratch) {
  addresses.resize(plan->buffers.size());
  for (size_t i = 0; i < addresses.size(); ++i) {
    switch (const jit::Buffer& buffer = plan->buffers[i]; buffer.space) {
      case jit::Space::Input: addresses[i] = inputs[buffer.index]; break;
      case jit::Space::Output: addresses[i] = outputs[buffer.index]; break;
      case jit::Space::Arena: addresses[i] = scratch.arena() + binding.offsets[i]; break;
      default: addresses[i] = constants.places[i].address;
    }
  }
  const Address window = scratch.arena() + arena_bytes(constants) - constants.window_bytes;
  launches = transformed(binding.steps, [&](const jit::BoundStep& step) {
    Launch launch = scratch.launch(step, *edition.kernels, addresses);
    Address next = window;
    for (size_t i = 0; i < step.step->buffers.size(); ++i) {
      const size_t buffer = step.step->buffers[i];
      if (!constants.places[buffer].is_streamed) continue;
      launch.fetches.push_back({next, addresses[buffer], plan->buffers[buffer].bytes().constant()});
      launch.arguments[i] = next;
      next += footprint(plan->buffers[buffer]);
    }
    return launch;
  });
}

bool Inference::streams_weights() const {
  return std::ranges::any_of(launches,
                             [](const Launch& launch) { return !launch.fetches.empty(); });
}

}  // namespace ingot::runtime
