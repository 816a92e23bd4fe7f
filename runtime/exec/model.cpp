#include "runtime/exec/model.h"

#include "ir/flow.h"
#include "runtime/exec/card_check.h"
#include "support/error.h"
#include "support/thread_pool.h"

namespace ingot::runtime {
namespace {

jit::Cards checked_cards(Runtime& runtime, const ir::Engine& engine) {
  for (size_t i = 0; i < runtime.device_count(); ++i)
    check_card(runtime.on(i), features_for(engine));
  return runtime.cards();
}

}  // namespace

Model::Model(std::shared_ptr<Runtime> runtime, std::shared_ptr<const ir::Engine> engine,
             const ModelOptions& options)
    : runtime_(std::move(runtime)),
      engine_(std::move(engine)),
      ranks_(ranks_of(engine_->graph)),
      rank_(runtime_->rank_among(ranks_)),
      schedule_(std::make_shared<const jit::Schedule>(*engine_, checked_cards(*runtime_, *engine_),
                                                      rank_)),
      portability_(options.portability),
      weights_(engine_, options.weights) {
  if (!options.allows_code) refuse_code(*engine_);
  if (options.loads_weights) expect_values(*engine_, options.weights);
  if (!schedule_->collectives.empty()) runtime_->communicator();
  for (size_t device = 0; device < runtime_->device_count(); ++device) {
    Runtime& own = runtime_->on(device);
    size_t next = 0;
    for (auto& plan :
         load_plans(own, schedule_->usual_plans(own.target(), own.loader().threads(), device),
                    portability_)) {
      while (schedule_->subgraphs[next].device != device) ++next;
      plans_.emplace(Key{next++, {}}, std::move(plan));
    }
  }
  for (size_t i = 0; i < schedule_->subgraphs.size(); ++i) {
    if (schedule_->subgraphs[i].has_many_rows != 0) load({i, {.has_many_rows = true}});
  }
  if (options.loads_weights) reload_weights(options.weights);
}

LoadedPlan* Model::find(const Key& key) {
  const std::scoped_lock lock(mutex_);
  const auto found = plans_.find(key);
  return found != plans_.end() ? found->second.get() : nullptr;
}

Model::Key Model::key_for(const ir::Bounds& sizes, size_t subgraph) {
  Key key{subgraph, schedule_->subgraphs[subgraph].regime_for(sizes.sizes)};
  if (const LoadedPlan* narrow = find(key))
    key.second.wide_indices = narrow->plan().needs_wide_indices(sizes);
  return key;
}

LoadedPlan& Model::plan_for(const ir::Bounds& sizes, size_t subgraph) {
  while (true) {
    const Key key = key_for(sizes, subgraph);
    if (LoadedPlan* found = find(key)) return *found;
    load(key);
  }
}

void Model::load(const Key& key) {
  const jit::Subgraph& subgraph = schedule_->subgraphs[key.first];
  Runtime& own = runtime_of(key.first);
  auto loaded = load_plans(own, {subgraph.plan(own.target(), key.second, own.loader().threads())},
                           portability_);
  const std::scoped_lock lock(mutex_);
  plans_.try_emplace(key, std::move(loaded.front()));
  awaited_.erase(key);
}

bool Model::prepare(const ir::SymValues& sizes) {
  bool has_ended = true;
  for (size_t i = 0; i < schedule_->subgraphs.size(); ++i) {
    const jit::Subgraph& subgraph = schedule_->subgraphs[i];
    if (!subgraph.may_run(sizes)) continue;
    // Data may decide a subgraph's regime.
    const Key key = subgraph.is_foreseen ? key_for(subgraph.foreseen_sizes(sizes), i) : Key{i, {}};
    if (LoadedPlan* loaded = find(key)) {
      has_ended = loaded->order(subgraph.own_sizes(sizes)) && has_ended;
      continue;
    }
    const std::scoped_lock lock(mutex_);
    std::shared_ptr<const Kernels>& kernels = awaited_[key];
    if (!kernels) {
      kernels = runtime_of(i).loader().load_later(
          [schedule = schedule_, key, target = runtime_of(i).target()](KernelLoader&) {
            return programs_of(schedule->subgraphs[key.first].plan(target, key.second, 1));
          });
    }
    has_ended = has_ended && kernels->are_settled();
  }
  return has_ended;
}

size_t Model::device_for(const std::string& input) const {
  const size_t home = schedule_->input_devices[engine_->graph.input_index(input)];
  const auto is_of_input = [&](const auto& alias) { return alias.second == input; };
  return std::ranges::any_of(engine_->aliases, is_of_input) ? home : 0;
}

void Model::forget_variants() {
  const std::scoped_lock lock(mutex_);
  for (const auto& [key, plan] : plans_) plan->forget_variants();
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
  ++refit_count_;
}

Digest Model::fingerprint() {
  const std::shared_ptr<const ir::Engine> engine = weights_.engine();
  std::vector<Digest> digests(engine->weights.size());
  ThreadPool(runtime_->loader().threads()).for_each(std::ssize(digests), [&](int64_t i) {
    digests[i] = digest_of(engine->weights[i].data.bytes);
  });
  digests.push_back(engine->structure());
  if (ranks_ > 1) digests.push_back(Hasher().add(rank_).digest());
  return digest_of(std::as_bytes(std::span(digests)));
}

void Model::reload_weights(const WeightOptions& options) {
  weights_.load(weights_.engine(), options, loaded_plans());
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
