#include "runtime/model.h"

#include "support/error.h"

namespace ingot::runtime {

Model::Model(std::shared_ptr<Runtime> runtime, std::shared_ptr<const ir::Engine> engine,
             const ModelOptions& options)
    : runtime_(std::move(runtime)),
      engine_(std::move(engine)),
      stretches_(engine_),
      portability_(options.portability),
      weights_(*runtime_, engine_, options.weights) {
  if (!options.allows_code) refuse_code(*engine_);
  if (options.loads_weights) expect_values(*engine_, options.weights);
  const codegen::Target& target = runtime_->device().target();
  for (auto& plan : load_plans(
           *runtime_, stretches_.usual_plans(target, runtime_->supply().threads()), portability_))
    plans_.emplace(Key{plans_.size(), {}}, std::move(plan));
  if (options.loads_weights) reload_weights(options.weights);
}

LoadedPlan* Model::find(const Key& key) {
  const std::scoped_lock lock(mutex_);
  const auto found = plans_.find(key);
  return found != plans_.end() ? found->second.get() : nullptr;
}

Model::Key Model::key_for(const ir::SymValues& sizes, size_t stretch) {
  Key key{stretch, {evaluate(stretches()[stretch].sizes_agree, sizes) != 0}};
  if (const LoadedPlan* narrow = find(key))
    key.second.wide_indices = narrow->plan().needs_wide_indices(sizes);
  return key;
}

LoadedPlan& Model::plan_for(const ir::SymValues& sizes, size_t stretch) {
  while (true) {
    const Key key = key_for(sizes, stretch);
    if (LoadedPlan* found = find(key)) return *found;
    auto loaded = load_plans(*runtime_,
                             {stretches()[stretch].plan(runtime_->device().target(), key.second,
                                                        runtime_->supply().threads())},
                             portability_);
    const std::scoped_lock lock(mutex_);
    plans_.try_emplace(key, std::move(loaded.front()));
    awaited_.erase(key);
  }
}

bool Model::prepare(const ir::SymValues& sizes) {
  bool has_ended = true;
  for (size_t i = 0; i < stretches().size(); ++i) {
    const jit::Stretch& stretch = stretches()[i];
    // Data may decide a segment's regime.
    const Key key = stretch.segment != nullptr ? Key{i, {}} : key_for(sizes, i);
    if (LoadedPlan* loaded = find(key)) {
      has_ended = loaded->order(special_sizes(stretch, sizes)) && has_ended;
      continue;
    }
    const std::scoped_lock lock(mutex_);
    std::shared_ptr<const Kernels>& kernels = awaited_[key];
    if (!kernels) {
      kernels = runtime_->supply().load_later(
          [stretch, key, target = runtime_->device().target()](Supply&) {
            return programs_of(stretch.plan(target, key.second, 1));
          });
    }
    has_ended = has_ended && kernels->are_settled();
  }
  return has_ended;
}

void Model::forget_editions() {
  const std::scoped_lock lock(mutex_);
  for (const auto& [key, plan] : plans_) plan->forget_editions();
}

std::vector<const LoadedPlan*> Model::loaded_plans() {
  const std::scoped_lock lock(mutex_);
  return transformed(plans_,
                     [](const auto& entry) -> const LoadedPlan* { return entry.second.get(); });
}

void Model::refit(std::shared_ptr<const ir::Engine> engine) {
  check(engine->structure() == engine_->structure(),
        "the engine differs from the model's in more than its weights: refit the model's engine, "
        "or load this one");
  weights_.load(std::move(engine), weights_.options(), loaded_plans());
}

void Model::reload_weights(const WeightOptions& options) {
  weights_.load(weights_.engine(), options, loaded_plans());
}

ir::SymValues special_sizes(const jit::Stretch& stretch, const ir::SymValues& given) {
  ir::SymValues sizes = given;
  if (stretch.segment != nullptr)
    std::erase_if(
        sizes, [&](const auto& size) { return !contains(stretch.segment->shaping, size.first); });
  return sizes;
}

void refuse_code(const ir::Engine& engine) {
  const ir::Names plugins = engine.plugins();
  if (plugins.empty()) return;
  fail(Fault::Unsupported,
       "the engine carries code, in the plugins {}: if you trust its maker, load it with "
       "allow_code (--allow-code)",
       join(plugins));
}

}  // namespace ingot::runtime
