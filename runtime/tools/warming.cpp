#include "runtime/tools/warming.h"

#include "ir/flow.h"
#include "jit/compile/nvrtc.h"
#include "runtime/exec/card_check.h"
#include "runtime/exec/model.h"

namespace ingot::runtime {
namespace {

std::vector<jit::Plan> plans_for(const ir::Engine& engine, const codegen::Target& card,
                                 int64_t rank, const std::optional<ir::SymValues>& sizes,
                                 KernelLoader& loader) {
  const jit::Schedule schedule(engine, card, rank);
  std::vector<jit::Plan> plans;
  for (const jit::Subgraph& subgraph : schedule.subgraphs) {
    plans = concatenated(std::move(plans), subgraph.all_plans(card, loader.threads()));
    if (!sizes || !subgraph.may_run(*sizes)) continue;
    const auto plan = std::make_shared<jit::Plan>(
        subgraph.is_foreseen
            ? subgraph.plan_for(card, subgraph.foreseen_sizes(*sizes), loader.threads())
            : subgraph.plan(card, {}, loader.threads()));
    const ir::SymValues special = subgraph.own_sizes(*sizes);
    plans.emplace_back().steps = write_steps(loader, {plan, special, card, !special.empty()});
  }
  return plans;
}

}  // namespace

Warmed warm(const std::shared_ptr<const ir::Engine>& engine, const codegen::Target& target,
            const std::optional<ir::SymValues>& sizes, const std::string& cache_path, int threads) {
  const int driver = jit::Nvrtc(target, {}).oldest_driver();
  const auto loader = std::make_shared<KernelLoader>(
      std::make_shared<jit::Nvrtc>(target, jit::Nvrtc::Options{.driver = driver}), nullptr,
      std::make_shared<runtime_cache::Cache>(
          runtime_cache::CacheOptions{cache_path, {}, INT64_MAX}),
      threads);
  Draft draft{plans_of_checks(target, features_for(*engine))};
  for (const codegen::Target& card : target.portable_kinds()) {
    for (const int64_t rank : count_up(0, ranks_of(engine->graph)))
      draft.plans =
          concatenated(std::move(draft.plans), plans_for(*engine, card, rank, sizes, *loader));
  }
  loader->load(draft.programs());
  if (!loader->has_all(draft.programs()))
    fail(Fault::System, "cannot fill the cache '{}': {}. Name another file", cache_path,
         loader->cache().problem());
  return {loader->kernels_compiled(), loader->kernels_cached(), jit::driver_name(driver)};
}

}  // namespace ingot::runtime
