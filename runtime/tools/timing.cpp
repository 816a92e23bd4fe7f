#include "runtime/tools/timing.h"

#include <array>
#include <chrono>
#include <set>
#include "support/error.h"
#include "support/log.h"

namespace ingot::runtime {

double time_launches(Queue& queue, const Launches& launches, int repeats) {
  constexpr int kRounds = 5;
  const std::unique_ptr<Recording> recording = queue.record(launches, nullptr);
  std::array<double, kRounds> times{};
  for (double& time : times) {
    Stage::poll();
    queue.replay(*recording);  // The device is then still busy when the timed ones arrive.
    time = queue.milliseconds([&] {
      for (int i = 0; i < repeats; ++i) queue.replay(*recording);
    });
  }
  std::ranges::sort(times);
  return 1000 * times[kRounds / 2] / repeats;
}

Timings time_inferences(Context& context, int rounds) {
  constexpr double kLongMs = 100;
  const OverlookOverflow overlook(context.queue());
  const SavedState state(context);
  std::vector<double> enqueues;
  const auto time = [&](int count) {
    return context.queue().milliseconds([&] {
      const auto start = std::chrono::steady_clock::now();
      for (int i = 0; i < count; ++i) context.enqueue();
      const std::chrono::duration<double, std::micro> spent =
          std::chrono::steady_clock::now() - start;
      enqueues.push_back(spent.count() / count);
    }) / count;
  };
  Stage stage("bench", rounds);
  time(1);
  // All ranks must run as many.
  const bool is_long = time(1) > kLongMs && context.model().ranks() == 1;
  std::vector<double> times;
  for (int round = is_long ? 0 : -5; round < rounds; ++round) {
    const double elapsed = time(is_long ? 1 : 10);
    if (round >= 0) times.push_back(elapsed);
    stage.reach(std::ssize(times));
  }
  context.wait();
  std::ranges::sort(times);
  std::ranges::sort(enqueues);
  return {std::move(times), enqueues[enqueues.size() / 2]};
}

std::vector<Alike> find_alike(const Inference& inference) {
  std::vector<Alike> groups;
  for (size_t i = 0; i < inference.binding.steps.size(); ++i) {
    const Digest key = work_key(*inference.binding.steps[i].step, inference.sizes);
    const auto group = std::ranges::find(groups, key, &Alike::key);
    (group == groups.end() ? groups.emplace_back(Alike{key, {}}) : *group).steps.push_back(i);
  }
  return groups;
}

double time_kernel(Queue& queue, const Inference& inference, const Alike& alike,
                   const Launch& launch) {
  constexpr double kChainMs = 0.25;
  const double rough_ms = queue.milliseconds([&] { queue.launch(launch); });
  const auto length = std::max(static_cast<size_t>(std::clamp(kChainMs / rough_ms, 2.0, 32.0)),
                               std::min<size_t>(alike.steps.size(), 16));
  const auto& buffers = inference.binding.steps[alike.steps.front()].step->kernel.buffers;
  Launches chain(length, launch);
  for (size_t i = 0; i < length; ++i) {
    chain[i].follows = {1};
    const size_t other = alike.steps[i % alike.steps.size()];
    for (size_t j = 0; j < buffers.size(); ++j) {
      // Integers may be positions, which only fit their own step.
      const bool is_weight = buffers[j].is_constant && is_float(buffers[j].type) &&
                             inference.binding.steps[other].step->kernel.buffers[j].is_constant;
      if (is_weight) chain[i].arguments[j] = inference.launches[other].arguments[j];
    }
  }
  return time_launches(queue, chain, 1) / static_cast<double>(length);
}

void observe_each_once(Context& context, const Observer& observer) {
  const OverlookOverflow overlook(context.queue());
  std::set<const jit::Plan*> seen;
  context.observe([&](const Inference& inference) {
    if (seen.insert(inference.plan).second) observer(inference);
  });
}

void step_through(Context& context, const Inference& inference,
                  const std::function<void(const Alike&)>& visit) {
  check(!inference.streams_weights(),
        "kernels cannot be timed alone while weights are streamed: load the model without a weight "
        "budget");
  const SavedState state(context);
  const std::vector<Alike> groups = find_alike(inference);
  Stage stage("time kernels", std::ssize(groups));
  auto group = groups.begin();
  for (size_t i = 0; i < inference.launches.size(); ++i) {
    if (group != groups.end() && group->steps.front() == i) {
      visit(*group++);
      stage.advance();
    }
    context.queue(inference.device).launch(inference.launches[i]);
  }
  context.queue(inference.device).wait();
  context.wait();
}

std::vector<double> time_kernels(Context& context, const Inference& inference) {
  std::vector<double> times(inference.launches.size());
  step_through(context, inference, [&](const Alike& alike) {
    const double time = time_kernel(context.queue(inference.device), inference, alike,
                                    inference.launches[alike.steps.front()]);
    for (const size_t step : alike.steps) times[step] = time;
  });
  return times;
}

}  // namespace ingot::runtime
