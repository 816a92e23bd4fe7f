#include "runtime/warming.h"

#include "jit/nvrtc.h"
#include "runtime/model.h"

namespace ingot::runtime {

Warmed warm(const std::shared_ptr<const ir::Engine>& engine, const codegen::Target& target,
            const std::optional<ir::SymValues>& sizes, const std::string& cache_path, int threads) {
  const int driver = jit::Nvrtc(target, {}).oldest_driver();
  const auto supply = std::make_shared<Supply>(
      std::make_shared<jit::Nvrtc>(target, jit::Nvrtc::Options{.driver = driver}), nullptr,
      runtime_cache::CacheOptions{cache_path, {}, INT64_MAX}, threads);
  const codegen::Target card = target.portable();
  Draft draft;
  const jit::Stretches stretches(engine);
  for (const jit::Stretch& stretch : stretches.list)
    draft.plans = concatenated(std::move(draft.plans), stretch.all_plans(card, supply->threads()));
  for (const jit::Stretch& stretch : stretches.list) {
    if (!sizes) break;
    const auto plan = std::make_shared<jit::Plan>(
        stretch.segment != nullptr ? stretch.plan(card, {}, supply->threads())
                                   : stretch.plan_for(card, *sizes, supply->threads()));
    const ir::SymValues special = special_sizes(stretch, *sizes);
    draft.plans.emplace_back().steps =
        write_steps(*supply, {plan, special, card, !special.empty()});
  }
  supply->load(draft.programs());
  if (!supply->has_all(draft.programs()))
    fail(Fault::System, "cannot fill the cache '{}': {}. Name another file", cache_path,
         supply->cache().problem());
  return {supply->kernels_compiled(), supply->kernels_cached(), jit::driver_name(driver)};
}

}  // namespace ingot::runtime
