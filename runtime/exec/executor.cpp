#include "runtime/exec/executor.h"

#include <utility>

#include "support/error.h"

namespace ingot::runtime {

Executor::Executor(ExecutionState& state, Ports& ports)
    : state_(state),
      ports_(ports),
      schedule_(state.model.schedule()),
      counts_(schedule_, state.devices[0]) {
  for (size_t i = 0; i < schedule_.subgraphs.size(); ++i) runners_.emplace_back(state, i);
  if (!schedule_.collectives.empty()) collectives_.emplace(state.model, state.queue());
}

void Executor::reconsider() {
  for (SubgraphRunner& runner : runners_) runner.reconsider();
}

void Executor::run(const Observer& observe) {
  learned_.reset();
  has_been_captured_ = has_been_captured_ || state_.is_captured;
  if (state_.devices.size() > 1) return run_divided(observe);
  const bool checks_ranks = collectives_ && !state_.is_captured;
  if (checks_ranks) collectives_->begin();
  if (last_.is_repeatable && ports_.are_placed() && !observe && !state_.is_profiled()) {
    start(last_.rest, true, observe);
  } else {
    walk_and_start(observe);
  }
  if (checks_ranks) collectives_->end();
}

void Executor::walk_and_start(const Observer& observe) {
  ++walks_;
  last_.is_repeatable = false;
  last_ = walk({state_, ports_, runners_, collectives_, counts_,
                [&](const Works& works) { start(works, false, observe); },
                observe || state_.is_profiled()});
  start(last_.rest, last_.is_repeatable, observe);
  if (!last_.why_host.empty()) state_.stats.why_no_graph = last_.why_host;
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
    walk_and_start(observe);
  } catch (...) {
    join();
    throw;
  }
  join();
}

/// NCCL wants all ranks to record in the same inference, which only shapes can promise.
void Executor::start(const Works& works, bool is_all, const Observer& observe) {
  if (!observe && (is_all || !collectives_) && start_as_one(works)) return;
  for (const Work& work : works) perform(work, observe);
}

void Executor::perform(const Work& work, const Observer& observe) {
  work.visit(
      [&](SubgraphRunner* runner) {
        const Inference& inference = runner->prepare();
        if (observe && !runner->subgraph().steering) observe(inference);
        if (!observe || !runner->subgraph().is_closing) runner->launch();
      },
      [&](const Launch& collective) {
        state_.queue().launch(collective);
        if (!state_.is_captured) collectives_->watch();
        count(collective);
      },
      [&](const SteeredWork& steered) {
        steer_from_host(state_.queue(), counts_.decision(), steered.repeats, [&] {
          state_.stats.waits += steered.repeats ? 1 : 0;
          for (const Work& part : steered.body) perform(part, observe);
        });
        ++state_.stats.waits;
      });
}

void Executor::count(const Launch& collective) {
  collectives_->note(collective);
  ++state_.stats.collectives;
}

bool Executor::start_as_one(const Works& works) {
  const bool is_steered = std::ranges::any_of(
      works, [](const Work& x) { return std::holds_alternative<SteeredWork>(x); });
  if (!is_steered && (works.size() < 2 || state_.is_captured)) return false;
  const std::vector<SubgraphRunner*> runners = runners_in(works);
  const auto is_in_loop = [](const SubgraphRunner* x) { return x->subgraph().is_in_loop; };
  if (runners.empty() || (!is_steered && std::ranges::any_of(runners, is_in_loop))) return false;

  // One that needs more scratch memory moves it for those before it.
  const DeviceState& device = state_.devices[0];
  for (int64_t bytes = -1; std::exchange(bytes, device.bytes()) != device.bytes();) {
    for (SubgraphRunner* runner : runners) runner->prepare();
  }
  const auto why_not = [&](const SubgraphRunner* x) { return x->why_not_recordable(is_steered); };
  const char* why_no_graph = nullptr;
  if (state_.is_captured) {
    for (const SubgraphRunner* runner : runners) runner->join_capture();
    state_.queue().launch_all(launches_of(works, counts_.decision()));
    why_no_graph = why_not(runners[0]);
  } else {
    if (std::ranges::any_of(runners, why_not)) return false;
    const Recording& recording = record(works, runners);
    if (is_steered && recording.is_refused()) {
      state_.stats.why_no_graph = kGraphIsRefused;
      return false;
    }
    state_.queue().replay(recording);
    if (recording.is_refused()) why_no_graph = kGraphIsRefused;
  }
  for (SubgraphRunner* runner : runners) runner->count_run(why_no_graph);
  for (const Work& work : works) {
    if (const auto* collective = std::get_if<Launch>(&work)) count(*collective);
  }
  return true;
}

const Recording& Executor::record(const Works& works, const std::vector<SubgraphRunner*>& runners) {
  Stretch& stretch =
      stretches_.try_emplace(runners[0], kMostShapes).first->second[state_.given_sizes];
  Ints signature;
  sign(works, signature);
  if (signature != stretch.signature) {
    stretch.signature.clear();  // If this fails, it has no recording.
    stretch = {
        state_.queue().record(launches_of(works, counts_.decision()), std::move(stretch.recording)),
        std::move(signature),
        transformed(runners, [](const SubgraphRunner* x) { return x->variant(); })};
  }
  return *stretch.recording;
}

void Executor::sign(const Works& works, Ints& signature) const {
  signature.push_back(std::ssize(works));
  for (const Work& work : works) {
    work.visit(
        [&](const SubgraphRunner* runner) {
          signature.insert(signature.end(),
                           {static_cast<int64_t>(address_of(runner)), runner->revision()});
        },
        [&](const Launch&) { signature.push_back(walks_); },
        [&](const SteeredWork& steered) { sign(steered.body, signature); });
  }
}

bool Executor::is_bounded(size_t output) const {
  return !last_.sizes.open.empty() &&
         last_.sizes.unknown_in(sizes_of_output(schedule_.graph.outputs()[output].value));
}

Ints Executor::learn_shape(size_t output) {
  if (!learned_ || has_been_captured_) {
    ir::Bounds sizes = last_.sizes;
    counts_.learn(sizes);
    learned_ = std::move(sizes);
  }
  return shape_of_output(schedule_.graph.outputs()[output].value, learned_->sizes);
}

void Executor::wait() {
  if (collectives_ && !state_.queue().is_captured()) collectives_->watch();
  counts_.await_loops();
  state_.queue().wait();
}

void Executor::expect_sound_ranks() {
  if (collectives_) collectives_->expect_sound();
}

}  // namespace ingot::runtime
