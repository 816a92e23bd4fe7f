#include "runtime/loaded_plan.h"

#include <utility>
#include "support/error.h"
#include "support/log.h"

namespace ingot::runtime {
namespace {

Draft draft_for(Runtime& runtime, std::vector<jit::Plan> plans, Portability portability) {
  if (portability != Portability::None) {
    for (jit::Plan& plan : plans)
      write_programs(plan, runtime.device().target().portable(), runtime.supply().threads());
  }
  return {std::move(plans), portability};
}

}  // namespace

LoadedPlan::LoadedPlan(Runtime& runtime, jit::Plan plan, std::shared_ptr<const Kernels> kernels,
                       Portability portability)
    : runtime_(runtime),
      plan_(std::make_shared<const jit::Plan>(std::move(plan))),
      generic_{{plan_, &plan_->steps}, std::move(kernels)},
      portability_(portability) {}

Specialty LoadedPlan::specialty(const ir::SymValues& sizes) const {
  const codegen::Target& own = runtime_.device().target();
  if (portability_ == Portability::All) return {plan_, sizes, own.portable(), !sizes.empty()};
  return {plan_, sizes, own, portability_ == Portability::Generic || !sizes.empty()};
}

std::optional<Edition> LoadedPlan::find(const ir::SymValues& sizes) {
  const std::scoped_lock lock(mutex_);
  const int64_t era = runtime_.supply().tactics_era();
  if (std::exchange(tactics_era_, era) != era) editions_.clear();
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
    if (!is_of_device(error.fault()) || error.fault() == Fault::DeviceLost) throw;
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
  Draft portable = draft_for(runtime, own.plans, Portability::Generic);
  portable.is_cached = runtime.supply().has_all(portable.programs());
  if (!portable.is_cached) return own;
  if (!runtime.device().compiler()->is_installed()) portable.portability = Portability::All;
  return portable;
}

std::vector<std::unique_ptr<LoadedPlan>> load_plans(Runtime& runtime, std::vector<jit::Plan> plans,
                                                    std::optional<Portability> wanted) {
  Draft draft = wanted ? draft_for(runtime, std::move(plans), *wanted)
                       : choose_programs(runtime, std::move(plans));
  const std::shared_ptr<const Kernels> kernels = runtime.supply().load(draft.programs());
  std::vector<std::unique_ptr<LoadedPlan>> loaded;
  loaded.reserve(draft.plans.size());
  for (jit::Plan& plan : draft.plans)
    loaded.push_back(
        std::make_unique<LoadedPlan>(runtime, std::move(plan), kernels, draft.portability));
  return loaded;
}

}  // namespace ingot::runtime
