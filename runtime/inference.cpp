#include "runtime/inference.h"

namespace ingot::runtime {

Digest work_key(const jit::Step& step, const ir::SymValues& sizes, const std::string& device) {
  const jit::BoundStep usual = bind_step(step, suited_program(step, sizes), sizes);
  Hasher hasher;
  hasher.add(device).add(usual.program->source).add(usual.blocks);
  for (const int64_t scalar : usual.scalars) hasher.add(scalar);
  for (const codegen::TensorMap& map : usual.maps) {
    hasher.add(map.offset.constant());
    for (const ir::Sym& size : concatenated(map.extents, map.strides)) hasher.add(size.constant());
    for (const auto& sweep : map.sweeps) hasher.add(sweep.past_end);
  }
  return hasher.digest();
}

std::unique_ptr<Inference> bind_inference(Model& model, ir::SymValues sizes, size_t segment) {
  Runtime& runtime = model.runtime();
  const LoadedPlan& loaded = model.plan_for(sizes, segment);
  auto inference = std::make_unique<Inference>(Inference{std::move(sizes), &loaded});
  std::vector<jit::BoundStep> steps = bind_steps(loaded.plan.steps, inference->sizes);

  const std::string device = runtime.identity();
  std::unordered_map<Digest, jit::BoundStep> decided;
  for (jit::BoundStep& step : steps) {
    const auto [same, is_new] =
        decided.try_emplace(work_key(*step.step, inference->sizes, device), step);
    const std::optional<std::string> tactic =
        is_new ? runtime.find_tactic(same->first) : std::nullopt;
    if (tactic && tactic != step.program->tactic) {
      const auto candidates =
          list_candidates(step.step->kernel, runtime.device().target(), inference->sizes);
      const auto chosen = std::ranges::find(candidates, tactic, &codegen::Candidate::tactic);
      if (chosen != candidates.end()) {
        same->second = bind_step(*step.step, inference->tuned.emplace_back(chosen->generate()),
                                 inference->sizes);
      }
    }
    step = {step.step, same->second.program, same->second.blocks, same->second.scalars,
            same->second.maps};
  }
  runtime.load(
      transformed(inference->tuned, [](const codegen::Program& program) { return &program; }));
  inference->binding = schedule(loaded.plan, std::move(steps), inference->sizes);
  return inference;
}

void place(Inference& inference, const std::vector<Address>& inputs,
           const std::vector<Address>& outputs, const Scratch& scratch) {
  std::vector<Address>& addresses = inference.addresses = inference.loaded->constants;
  for (size_t i = 0; i < addresses.size(); ++i) {
    const jit::Buffer& buffer = inference.loaded->plan.buffers[i];
    if (buffer.space == jit::Space::Input) addresses[i] = inputs[buffer.index];
    if (buffer.space == jit::Space::Output) addresses[i] = outputs[buffer.index];
    if (buffer.space == jit::Space::Arena)
      addresses[i] = scratch.arena() + inference.binding.offsets[i];
  }
  inference.launches = transformed(inference.binding.steps, [&](const jit::BoundStep& step) {
    return scratch.launch(step, addresses);
  });
}

}  // namespace ingot::runtime
