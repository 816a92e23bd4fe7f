#include "runtime/exec/executor.h"

#include <utility>

#include "runtime/exec/walk.h"
#include "support/error.h"

namespace ingot::runtime {
namespace {

/// Lists of launches that run one after another, as one list.
class Sequence {
 public:
  void append(const Launches& part) {
    const int64_t start = std::ssize(launches_);
    std::set<int64_t> ends;
    for (Launch launch : part) {
      const int64_t place = std::ssize(launches_);
      std::erase_if(launch.follows, [&](int64_t distance) { return place - distance < start; });
      for (const int64_t distance : launch.follows) ends.erase(place - distance);
      if (launch.follows.empty())
        launch.follows = transformed(ends_, [&](int64_t end) { return place - end; });
      launches_.push_back(std::move(launch));
      ends.insert(place);
    }
    if (!part.empty()) ends_ = std::move(ends);
  }

  [[nodiscard]] const Launches& launches() const { return launches_; }

 private:
  Launches launches_;
  std::set<int64_t> ends_;  ///< The places of those that nothing follows yet.
};

}  // namespace

Executor::Executor(ExecutionState& state, Ports& ports)
    : state_(state), ports_(ports), schedule_(state.model.schedule()) {
  for (size_t i = 0; i < schedule_.subgraphs.size(); ++i) runners_.emplace_back(state, i);
  if (!schedule_.collectives.empty()) collectives_.emplace(state.model, state.queue());
}

void Executor::reconsider() {
  for (SubgraphRunner& runner : runners_) runner.reconsider();
}

void Executor::run(const Observer& observe) {
  if (state_.is_captured && schedule_.needs_host) {
    fail(Fault::Unsupported,
         "this engine waits for sizes that data decides, or draws random numbers, so it cannot be "
         "captured into a graph: enqueue it outside the capture");
  }
  if (state_.devices.size() > 1) return run_divided(observe);
  const bool checks_ranks = collectives_ && !state_.is_captured;
  if (checks_ranks) collectives_->begin();
  if (schedule_.is_straight) {
    run_straight(observe);
  } else {
    walk({state_, ports_, runners_, collectives_},
         [&](const Work& work) { perform(work, observe); });
  }
  if (checks_ranks) collectives_->end();
}

void Executor::run_straight(const Observer& observe) {
  // Else a walk would only set the same sizes and addresses again.
  if (!ports_.are_placed()) {
    listed_.clear();
    ++listings_;
    walk({state_, ports_, runners_, collectives_},
         [&](const Work& work) { listed_.push_back(work); });
  }
  if (!observe && listed_.size() > 1 && replay_whole()) return;
  for (const Work& work : listed_) perform(work, observe);
}

void Executor::run_divided(const Observer& observe) {
  if (state_.is_captured) {
    fail(Fault::Unsupported,
         "an engine on several GPUs cannot be captured into a graph: enqueue it outside the "
         "capture");
  }
  const auto join = [&] {
    for (DeviceState& device : state_.devices) state_.queue().follow(*device.queue);
  };
  for (DeviceState& device : state_.devices) device.queue->follow(state_.queue());
  try {
    walk({state_, ports_, runners_, collectives_},
         [&](const Work& work) { perform(work, observe); });
  } catch (...) {
    join();
    throw;
  }
  join();
}

void Executor::perform(const Work& work, const Observer& observe) {
  if (const auto* collective = std::get_if<Launch>(&work)) {
    state_.queue().launch(*collective);
    if (!state_.is_captured) collectives_->watch();
    return count(*collective);
  }
  SubgraphRunner& runner = *std::get<SubgraphRunner*>(work);
  const Inference& inference = runner.prepare();
  if (observe) observe(inference);
  if (!observe || !runner.subgraph().is_closing) runner.launch();
}

void Executor::count(const Launch& collective) {
  collectives_->note(collective);
  ++state_.stats.collectives;
}

bool Executor::replay_whole() {
  std::vector<SubgraphRunner*> runners;
  for (const Work& work : listed_) {
    if (const auto* runner = std::get_if<SubgraphRunner*>(&work)) runners.push_back(*runner);
  }
  // One that needs more scratch memory moves it for those before it.
  const DeviceState& device = state_.devices[0];
  for (int64_t bytes = -1; std::exchange(bytes, device.bytes()) != device.bytes();) {
    for (SubgraphRunner* runner : runners) runner->prepare();
  }
  if (std::ranges::any_of(runners, &SubgraphRunner::why_not_recordable)) return false;

  Whole& whole = wholes_[state_.given_sizes];
  if (whole.listing != listings_ ||
      !std::ranges::equal(whole.revisions, runners, {}, {}, &SubgraphRunner::revision))
    record(whole, runners);
  state_.queue().replay(*whole.recording);
  for (const Work& work : listed_) {
    std::visit(Match{[&](const Launch& collective) { count(collective); },
                     [&](SubgraphRunner* runner) {
                       runner->count_run(whole.recording->is_refused() ? kGraphIsRefused : nullptr);
                     }},
               work);
  }
  return true;
}

void Executor::record(Whole& whole, const std::vector<SubgraphRunner*>& runners) {
  Sequence all;
  for (const Work& work : listed_) {
    std::visit(Match{[&](const Launch& collective) { all.append({collective}); },
                     [&](const SubgraphRunner* runner) { all.append(runner->launches()); }},
               work);
  }
  whole.listing = -1;  // If this fails, it has no recording.
  whole = {state_.queue().record(all.launches(), std::move(whole.recording)),
           transformed(runners, std::mem_fn(&SubgraphRunner::revision)),
           transformed(runners, [](const SubgraphRunner* x) { return x->variant(); }), listings_};
}

void Executor::wait() {
  if (collectives_ && !state_.queue().is_captured()) collectives_->watch();
  state_.queue().wait();
}

void Executor::expect_sound_ranks() {
  if (collectives_) collectives_->expect_sound();
}

}  // namespace ingot::runtime
