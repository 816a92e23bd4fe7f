#include "capture_replay/deferred_weights.h"

#include "capture_replay/recorder.h"
#include "support/progress.h"
#include "support/thread_pool.h"

namespace ingot::capture {

void DeferredWeights::add(const ir::Tensor& tensor, const std::shared_ptr<Recorder>& recorder,
                          std::shared_ptr<Entry> call) {
  const Weight weight{tensor, recorder, std::move(call)};
  const std::scoped_lock lock(mutex_);
  waiting_.emplace(key_of(weight), weight);
}

void DeferredWeights::write(const ir::Tensor& tensor) {
  const Unobserved unobserved;
  const std::byte* place = tensor.data.bytes.data();
  std::vector<Weight> chosen;
  {
    const std::scoped_lock lock(mutex_);
    for (auto next = waiting_.lower_bound({place, nullptr});
         next != waiting_.end() && next->first.first == place; ++next)
      chosen.push_back(next->second);
  }
  write(std::move(chosen));
}

void DeferredWeights::write_all(const std::function<bool(ir::DType)>& is_wanted) {
  const Stage stage("build");
  std::vector<Weight> chosen;
  {
    const std::scoped_lock lock(mutex_);
    for (const auto& [key, weight] : waiting_) {
      if (is_wanted(weight.tensor.type)) chosen.push_back(weight);
    }
  }
  write(std::move(chosen));
}

void DeferredWeights::write(std::vector<Weight> weights) {
  constexpr int kMostWriters = 4;
  const std::shared_ptr<Recorder> recorder = current_recorder();
  if (!recorder) return;
  std::erase_if(weights, [&](const Weight& x) { return x.recorder.lock() != recorder; });
  // A large one that came last would leave the other writers idle.
  std::ranges::sort(weights, std::greater(), [](const Weight& x) { return x.tensor.byte_size(); });
  const auto write_one = [&](int64_t i) {
    const Line blob = recorder->store(weights[i].tensor.data);
    const Unobserved unobserved;
    const std::scoped_lock lock(mutex_);
    if (waiting_.erase(key_of(weights[i])) > 0) recorder->add_weight(*weights[i].call, blob);
  };
  try {
    const int writers = weights.size() > 1 ? std::min(os::processor_count(), kMostWriters) : 1;
    ThreadPool(writers).for_each(std::ssize(weights), write_one);
  } catch (const Cancelled&) {
    throw;
  } catch (const std::exception& error) {
    give_up(error);
  }
}

}  // namespace ingot::capture
