#include <utility>

#include "codegen/spec/kernel.h"
#include "runtime/kernels/variants.h"
#include "support/error.h"
#include "support/log.h"

namespace ingot::runtime {
namespace {

using codegen::Program;
using codegen::Programs;

void rewrite(jit::Steps& steps, const Specialization& specialization) {
  std::vector<jit::Step*> changed;
  for (jit::Step& step : steps) {
    if (std::optional<codegen::Kernel> kernel = specialize(step.kernel, specialization.sizes)) {
      step.kernel = *std::move(kernel);
      changed.push_back(&step);
    }
  }
  write_programs(changed, specialization.target, 1);
}

std::optional<std::string> find_tactic(const Digest& work, const Specialization& specialization,
                                       KernelLoader& loader) {
  if (!specialization.tactics) return loader.find_tactic(work);
  const auto found = specialization.tactics->find(work);
  return found != specialization.tactics->end() ? std::optional(found->second) : std::nullopt;
}

void prefer(jit::Step& step, const std::string& tactic, const Specialization& specialization) {
  const auto candidates = list_candidates(step.kernel, specialization.target, specialization.sizes);
  const auto chosen = std::ranges::find(candidates, tactic, &codegen::Candidate::tactic);
  if (chosen != candidates.end()) step.programs.insert(step.programs.begin(), chosen->generate());
}

Programs programs_of(const jit::Steps& steps) {
  Programs programs;
  for (const jit::Step& step : steps) programs = concatenated(std::move(programs), step.programs);
  return programs;
}

Draft draft_for(Runtime& runtime, std::vector<jit::Plan> plans, Portability portability) {
  if (portability != Portability::None) {
    for (jit::Plan& plan : plans)
      write_programs(plan, runtime.target().portable(), runtime.loader().threads());
  }
  return {std::move(plans), portability};
}

}  // namespace

Digest work_key(const jit::Step& step, const ir::SymValues& sizes) {
  const Program& usual = step.programs.back();
  Hasher hasher;
  const auto add = [&](const ir::Syms& values) {
    for (const ir::Sym& value : values) hasher.add(estimate(value, 0, sizes));
  };
  ir::Syms scalars = usual.scalars;
  std::erase_if(scalars, std::mem_fn(&ir::Sym::is_constant));  // The identity stands for those.
  hasher.add(usual.identity);
  add(concatenated(scalars, {usual.blocks}));
  for (const codegen::TensorMap& map : usual.maps) {
    add(concatenated(concatenated(map.extents, map.strides), {map.buffer, map.offset}));
    for (const auto& sweep : map.sweeps) add({sweep.start, sweep.past_end, sweep.step});
  }
  return hasher.digest();
}

jit::Steps write_steps(KernelLoader& loader, const Specialization& specialization, Tactics* used) {
  jit::Steps steps = specialization.plan->steps;
  Stage stage("specialize", std::ssize(steps));
  if (specialization.rewrites) rewrite(steps, specialization);
  std::unordered_map<Digest, std::optional<std::string>> tactics;
  std::vector<std::pair<jit::Step*, std::string>> tuned;
  for (jit::Step& step : steps) {
    const Digest work = work_key(step, specialization.sizes);
    if (!tactics.contains(work)) tactics[work] = find_tactic(work, specialization, loader);
    if (const std::optional<std::string>& tactic = tactics[work]) {
      if (used != nullptr) used->emplace(work, *tactic);
      if (*tactic != step.programs.back().tactic) tuned.emplace_back(&step, *tactic);
    }
    stage.advance();
  }
  ThreadPool(loader.threads()).for_each(std::ssize(tuned), [&](int64_t i) {
    Stage::poll();
    prefer(*tuned[i].first, tuned[i].second, specialization);
  });
  return steps;
}

Variant make_variant(KernelLoader& loader, const Specialization& specialization) {
  const auto tactics = std::make_shared<Tactics>();
  const auto steps =
      std::make_shared<jit::Steps>(write_steps(loader, specialization, tactics.get()));
  return {steps, loader.load(programs_of(*steps)), true, specialization.sizes, tactics};
}

Variant order_variant(KernelLoader& loader, const Specialization& specialization) {
  const auto steps = std::make_shared<jit::Steps>();
  const auto tactics = std::make_shared<Tactics>();
  const auto write = [steps, tactics, specialization](KernelLoader& later) {
    return programs_of(*steps = write_steps(later, specialization, tactics.get()));
  };
  return {steps, loader.load_later(write), true, specialization.sizes, tactics};
}

LoadedPlan::LoadedPlan(Runtime& runtime, jit::Plan plan, std::shared_ptr<const Kernels> kernels,
                       Portability portability)
    : runtime_(runtime),
      plan_(std::make_shared<const jit::Plan>(std::move(plan))),
      generic_{{plan_, &plan_->steps}, std::move(kernels)},
      portability_(portability) {}

Specialization LoadedPlan::specialization(const ir::SymValues& sizes) const {
  const codegen::Target own = runtime_.target();
  if (portability_ == Portability::All) return {plan_, sizes, own.portable(), !sizes.empty()};
  return {plan_, sizes, own, portability_ == Portability::Generic || !sizes.empty()};
}

std::optional<Variant> LoadedPlan::find(const ir::SymValues& sizes) {
  const std::scoped_lock lock(mutex_);
  const int64_t era = runtime_.loader().tactics_era();
  if (std::exchange(tactics_era_, era) != era) variants_.clear();
  const Variant* variant = variants_.find(sizes);
  if (variant == nullptr || !variant->kernels->are_settled()) return std::nullopt;
  return variant->kernels->are_ready() ? *variant : generic_;
}

std::optional<Variant> LoadedPlan::order(const ir::SymValues& sizes) {
  if (const std::scoped_lock lock(mutex_); variants_.find(sizes) == nullptr) {
    Variant variant = order_variant(runtime_.loader(), specialization(sizes));
    variants_[sizes] = std::move(variant);
  }
  return find(sizes);
}

Variant LoadedPlan::wait_for(const ir::SymValues& sizes) {
  if (std::optional<Variant> found = find(sizes)) return *std::move(found);
  Variant variant = generic_;
  try {
    variant = make_variant(runtime_.loader(), specialization(sizes));
  } catch (const Error& error) {
    if (!is_of_device(error.fault()) || error.fault() == Fault::DeviceLost) throw;
    log(LogLevel::Info, "a shape keeps its generic kernels: {}", error.what());
  }
  const std::scoped_lock lock(mutex_);
  return variants_[sizes] = std::move(variant);
}

void LoadedPlan::forget_variants() {
  const std::scoped_lock lock(mutex_);
  variants_.clear();
}

codegen::Programs Draft::programs() const {
  codegen::Programs all;
  for (const jit::Plan& plan : plans) all = concatenated(std::move(all), programs_of(plan));
  return all;
}

Draft choose_programs(Runtime& runtime, std::vector<jit::Plan> plans) {
  const codegen::Target target = runtime.target();
  Draft own{std::move(plans)};
  own.is_cached = runtime.loader().has_all(own.programs());
  if (own.is_cached || target.portable() == target) return own;
  Draft portable = draft_for(runtime, own.plans, Portability::Generic);
  portable.is_cached = runtime.loader().has_all(portable.programs());
  if (!portable.is_cached) return own;
  if (!runtime.device().compiler()->is_installed()) portable.portability = Portability::All;
  return portable;
}

std::vector<std::unique_ptr<LoadedPlan>> load_plans(Runtime& runtime, std::vector<jit::Plan> plans,
                                                    std::optional<Portability> wanted) {
  Draft draft = wanted ? draft_for(runtime, std::move(plans), *wanted)
                       : choose_programs(runtime, std::move(plans));
  const std::shared_ptr<const Kernels> kernels = runtime.loader().load(draft.programs());
  std::vector<std::unique_ptr<LoadedPlan>> loaded;
  loaded.reserve(draft.plans.size());
  for (jit::Plan& plan : draft.plans)
    loaded.push_back(
        std::make_unique<LoadedPlan>(runtime, std::move(plan), kernels, draft.portability));
  return loaded;
}

}  // namespace ingot::runtime
