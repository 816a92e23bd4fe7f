#include "runtime/warming.h"

#include "jit/nvrtc.h"
#include "runtime/model.h"

namespace ingot::runtime {
namespace {

/// One for each kind of card that has this architecture.
std::vector<codegen::Target> cards_of(const codegen::Target& target) {
  std::vector<codegen::Target> cards{target.portable()};
  if (target.architecture == codegen::Target::kOldest && target.has_tensor_cores)
    cards.emplace_back(target.portable()).has_tensor_cores = false;
  return cards;
}

std::vector<jit::Plan> plans_for(const jit::Stretches& stretches, const codegen::Target& card,
                                 const std::optional<ir::SymValues>& sizes, Supply& supply) {
  std::vector<jit::Plan> plans;
  for (const jit::Stretch& stretch : stretches.list) {
    plans = concatenated(std::move(plans), stretch.all_plans(card, supply.threads()));
    if (!sizes) continue;
    const auto plan = std::make_shared<jit::Plan>(
        stretch.segment != nullptr ? stretch.plan(card, {}, supply.threads())
                                   : stretch.plan_for(card, *sizes, supply.threads()));
    const ir::SymValues special = special_sizes(stretch, *sizes);
    plans.emplace_back().steps = write_steps(supply, {plan, special, card, !special.empty()});
  }
  return plans;
}

}  // namespace

Warmed warm(const std::shared_ptr<const ir::Engine>& engine, const codegen::Target& target,
            const std::optional<ir::SymValues>& sizes, const std::string& cache_path, int threads) {
  const int driver = jit::Nvrtc(target, {}).oldest_driver();
  const auto supply = std::make_shared<Supply>(
      std::make_shared<jit::Nvrtc>(target, jit::Nvrtc::Options{.driver = driver}), nullptr,
      runtime_cache::CacheOptions{cache_path, {}, INT64_MAX}, threads);
  const jit::Stretches stretches(engine);
  Draft draft;
  for (const codegen::Target& card : cards_of(target))
    draft.plans = concatenated(std::move(draft.plans), plans_for(stretches, card, sizes, *supply));
  supply->load(draft.programs());
  if (!supply->has_all(draft.programs()))
    fail(Fault::System, "cannot fill the cache '{}': {}. Name another file", cache_path,
         supply->cache().problem());
  return {supply->kernels_compiled(), supply->kernels_cached(), jit::driver_name(driver)};
}

}  // namespace ingot::runtime
