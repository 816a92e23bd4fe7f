#include "runtime/weights.h"

#include <utility>
#include "support/error.h"

namespace ingot::runtime {

void Weights::Lease::end() {
  const std::scoped_lock lock(mutex_);
  constants_.reset();
  queue_ = nullptr;
}

void Weights::load(std::shared_ptr<const ir::Engine> engine, const WeightOptions& options,
                   const std::vector<const LoadedPlan*>& plans) {
  expect_values(*engine, options);
  auto constants = std::make_shared<Constants>(runtime_, engine, options.budget);
  for (const LoadedPlan* plan : plans) constants->place(*plan);
  {
    const std::scoped_lock lock(mutex_);
    engine_ = std::move(engine);
    options_ = options;
    constants_.swap(constants);
  }
  revoke_leases();
}

void Weights::unload() {
  if (const std::scoped_lock lock(mutex_); !std::exchange(constants_, nullptr)) return;
  revoke_leases();
}

void Weights::revoke_leases() {
  std::unique_lock lock(mutex_);
  const auto leases = transformed(leases_, [](const std::weak_ptr<Lease>& x) { return x.lock(); });
  lock.unlock();
  for (const std::shared_ptr<Lease>& lease : leases) {
    if (!lease) continue;
    const std::scoped_lock held(lease->mutex_);
    if (lease->queue_ != nullptr) lease->queue_->retire(std::exchange(lease->constants_, nullptr));
  }
}

std::shared_ptr<Weights::Lease> Weights::lease(Queue& queue) {
  auto lease = std::make_shared<Lease>(queue);
  const std::scoped_lock lock(mutex_);
  std::erase_if(leases_, [](const std::weak_ptr<Lease>& x) { return x.expired(); });
  leases_.push_back(lease);
  return lease;
}

Weights::Use Weights::use(Lease& lease) {
  std::unique_lock lock(lease.mutex_);
  if (!lease.constants_) lease.constants_ = constants();
  check(lease.constants_ != nullptr,
        "the model's weights are not loaded: reload or refit them first");
  return {std::move(lock), lease.constants_};
}

std::shared_ptr<const ir::Engine> Weights::engine() {
  const std::scoped_lock lock(mutex_);
  return engine_;
}

WeightOptions Weights::options() {
  const std::scoped_lock lock(mutex_);
  return options_;
}

std::shared_ptr<Constants> Weights::constants() {
  const std::scoped_lock lock(mutex_);
  return constants_;
}

void expect_values(const ir::Engine& engine, const WeightOptions& options) {
  check(options.are_random || !engine.is_stripped(),
        "the engine was built without its weights: refit it with them, or time it with random "
        "weights");
}

}  // namespace ingot::runtime
