#include "runtime/loaded_plan.h"

#include "support/error.h"
#include "support/log.h"

namespace ingot::runtime {

LoadedPlan::LoadedPlan(Runtime& runtime, jit::Plan plan, std::shared_ptr<const Kernels> kernels,
                       bool is_portable)
    : runtime_(runtime),
      plan_(std::make_shared<const jit::Plan>(std::move(plan))),
      generic_{{plan_, &plan_->steps}, std::move(kernels)},
      is_portable_(is_portable),
      stays_portable_(is_portable && !runtime.device().compiler()->is_installed()) {}

Specialty LoadedPlan::specialty(const ir::SymValues& sizes) const {
  const codegen::Target& own = runtime_.device().target();
  if (stays_portable_) return {plan_, sizes, own.portable(), !sizes.empty()};
  return {plan_, sizes, own, is_portable_ || !sizes.empty()};
}

std::optional<Edition> LoadedPlan::find(const ir::SymValues& sizes) {
  const std::scoped_lock lock(mutex_);
  const Edition* edition = editions_.find(sizes);
  if (edition == nullptr || !edition->kernels->are_settled()) return std::nullopt;
  return edition->kernels->are_ready() ? *edition : generic_;
}

std::optional<Edition> LoadedPlan::order(const ir::SymValues& sizes) {
  if (const std::scoped_lock lock(mutex_); editions_.find(sizes) == nullptr) {
    Edition edition = order_edition(runtime_.supply(), specialty(sizes));
    editions_[sizes] = std::move(edition);
  }
  return find(sizes);
}

Edition LoadedPlan::wait_for(const ir::SymValues& sizes) {
  if (std::optional<Edition> found = find(sizes)) return *std::move(found);
  Edition edition = generic_;
  try {
    edition = make_edition(runtime_.supply(), specialty(sizes));
  } catch (const Error& error) {
    if (error.fault() != Fault::Device) throw;
    log(LogLevel::Info, "a shape keeps its generic kernels: {}", error.what());
  }
  const std::scoped_lock lock(mutex_);
  return editions_[sizes] = std::move(edition);
}

void LoadedPlan::forget_editions() {
  const std::scoped_lock lock(mutex_);
  editions_.clear();
}

codegen::Programs Draft::programs() const {
  codegen::Programs all;
  for (const jit::Plan& plan : plans) all = concatenated(std::move(all), programs_of(plan));
  return all;
}

Draft choose_programs(Runtime& runtime, std::vector<jit::Plan> plans) {
  const codegen::Target& target = runtime.device().target();
  Draft own{std::move(plans)};
  own.is_cached = runtime.supply().has_all(own.programs());
  if (own.is_cached || target.portable() == target) return own;
  Draft portable{own.plans, true};
  for (jit::Plan& plan : portable.plans)
    write_programs(plan, target.portable(), runtime.supply().threads());
  portable.is_cached = runtime.supply().has_all(portable.programs());
  return std::move(portable.is_cached ? portable : own);
}

std::vector<std::unique_ptr<LoadedPlan>> load_plans(Runtime& runtime,
                                                    std::vector<jit::Plan> plans) {
  Draft draft = choose_programs(runtime, std::move(plans));
  const std::shared_ptr<const Kernels> kernels = runtime.supply().load(draft.programs());
  std::vector<std::unique_ptr<LoadedPlan>> loaded;
  loaded.reserve(draft.plans.size());
  for (jit::Plan& plan : draft.plans)
    loaded.push_back(
        std::make_unique<LoadedPlan>(runtime, std::move(plan), kernels, draft.is_portable));
  return loaded;
}

}  // namespace ingot::runtime
