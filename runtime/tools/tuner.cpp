#include "runtime/tools/timing.h"

#include <cmath>

#include "support/error.h"
#include "support/log.h"
#include "support/progress.h"

namespace ingot::runtime {
namespace {

using codegen::Program;

/// Programs differ only in the order of their sums, and in where they round.
constexpr double kTolerance = 1e-2;
constexpr size_t kFinalists = 4;
constexpr double kWithinReach = 1.3;
/// A smaller part of an inference is lost in the noise of timing all of it.
constexpr double kLeastShare = 0.01;
constexpr double kRoundMicroseconds = 3000;

/// The cost model ranks a group's members better than it ranks groups, so take few of each.
codegen::Programs shortlist(const codegen::Candidates& candidates, int count) {
  const int of_each_group = std::max(2, count / 12);
  std::map<std::string, int> taken;
  codegen::Programs programs;
  for (const codegen::Candidate& candidate : candidates) {
    if (std::ssize(programs) < count && taken[candidate.group]++ < of_each_group) {
      programs.push_back(candidate.generate());
    }
  }
  return programs;
}

bool agree(const ir::Tensor& a, const ir::Tensor& b) {
  const int64_t size = size_of(a.type);
  double error = 0;
  double norm = 0;
  for (int64_t at = 0; at < a.byte_size(); at += size) {
    const double x = ir::as_double(read_scalar(&a.data.bytes[at], a.type));
    const double y = ir::as_double(read_scalar(&b.data.bytes[at], a.type));
    if (!std::isfinite(x) && !std::isfinite(y)) continue;
    error += (x - y) * (x - y);
    norm += x * x;
  }
  return error <= kTolerance * kTolerance * norm;
}

const jit::BoundStep& first_of(const Inference& inference, const Alike& alike) {
  return inference.binding.steps[alike.steps.front()];
}

/// As the variant will look it up, which knows no size that data decides.
Digest tactic_key(const Inference& inference, const Alike& alike) {
  return work_key(*first_of(inference, alike).step, inference.variant.sizes);
}

class Tuner {
 public:
  Tuner(Context& context, const Inference& inference, std::shared_ptr<const Kernels> kernels)
      : runtime_(context.model().runtime().on(inference.device)),
        queue_(context.queue(inference.device)),
        inference_(inference),
        kernels_(std::move(kernels)),
        scratch_(runtime_, queue_) {}
  ~Tuner() { wait_quietly(queue_); }
  Tuner(const Tuner&) = delete;
  Tuner& operator=(const Tuner&) = delete;

  /// The first round times each program alone. Its best, if they are right, go on.
  void run_heat(const Alike& alike, const codegen::Programs& programs) {
    const size_t first = alike.steps.front();
    const jit::BoundStep& usual = inference_.binding.steps[first];
    std::multimap<double, const Program*> by_time;
    for (const Program& program : programs) {
      const double time = time_kernel(queue_, inference_, alike, launch_of(*usual.step, program));
      log(LogLevel::Info, "{}: {:.2f} us with {}",
          codegen::describe(usual.step->kernel, inference_.sizes), time, program.tactic);
      by_time.emplace(time, &program);
    }
    const double best = by_time.begin()->first;
    Final& entry = finals_.emplace_back(
        Final{alike, best * static_cast<double>(alike.steps.size()), usual.program});
    const std::vector<ir::Tensor> expected = results_of(*usual.step, inference_.launches[first]);
    for (const auto& [time, program] : by_time) {
      if (entry.programs.size() == kFinalists || time > best * kWithinReach) break;
      if (std::ranges::equal(expected, results_of(*usual.step, launch_of(*usual.step, *program)),
                             agree)) {
        entry.programs.push_back(program);
      } else {
        log(LogLevel::Warning, "tuning passed over '{}' for {}, whose results differ",
            program->tactic, join(usual.step->origins));
      }
    }
    if (!contains(transformed(entry.programs, [](auto* x) { return x->tactic; }),
                  usual.program->tactic)) {
      entry.programs.push_back(usual.program);
    }
  }

  /// The second times whole inferences, since a kernel also decides how soon its neighbours can
  /// start, and what they find in L2.
  void run_finals() {
    if (finals_.empty()) return;
    Launches launches = inference_.launches;
    for (Launch& launch : launches) launch.follows = {1};  // Finalists share one workspace.
    const Launches untuned = launches;
    for (const Final& entry : finals_) use(entry.alike, *entry.programs.front(), launches);
    const double whole = time_launches(queue_, launches, 1);
    const int repeats = static_cast<int>(std::clamp(kRoundMicroseconds / whole, 1.0, 10.0));
    const auto time = [&](const Launches& all) { return time_launches(queue_, all, repeats); };
    Stage stage("tune", std::ssize(finals_));
    for (Final& entry : finals_) {
      if (entry.microseconds >= kLeastShare * whole && entry.programs.size() > 1) {
        const std::vector<double> times = transformed(entry.programs, [&](const Program* program) {
          use(entry.alike, *program, launches);
          return time(launches);
        });
        entry.programs = {entry.programs[std::ranges::min_element(times) - times.begin()]};
        use(entry.alike, *entry.programs.front(), launches);
      }
      stage.advance();
    }
    // Each choice is noisy, so together they must beat the untuned kernels. This order cancels a
    // clock that drifts as the GPU heats up.
    double gain = 0;
    for (const bool is_tuned : {false, true, true, false, false, true, true, false})
      gain += is_tuned ? -time(launches) : time(untuned);
    for (const Final& entry : finals_) {
      runtime_.loader().put_tactic(tactic_key(inference_, entry.alike),
                                   (gain < 0 ? entry.usual : entry.programs.front())->tactic);
    }
  }

 private:
  struct Final {
    Alike alike;
    double microseconds;  ///< Of all its steps.
    const Program* usual;
    std::vector<const Program*> programs{};  ///< The best first.
  };

  void use(const Alike& alike, const Program& program, Launches& launches) {
    const Launch first = launch_of(*inference_.binding.steps[alike.steps.front()].step, program);
    for (const size_t i : alike.steps) {
      const size_t buffers = inference_.binding.steps[i].step->buffers.size();
      launches[i] = first;
      std::copy_n(inference_.launches[i].arguments.begin(), buffers, launches[i].arguments.begin());
    }
  }

  Launch launch_of(const jit::Step& step, const Program& program) {
    const jit::Binding alone =
        lay_out(*inference_.plan, {bind_step(step, program, inference_.sizes)}, inference_.sizes,
                [](size_t) { return false; });
    scratch_.reserve(alone.arena_bytes, alone.counter_bytes);
    return scratch_.launch(alone.steps[0], *kernels_, inference_.addresses);
  }

  /// Both ends of each buffer that the launch writes.
  std::vector<ir::Tensor> results_of(const jit::Step& step, const Launch& launch) {
    constexpr int64_t kMostElements = 1 << 18;
    std::vector<std::pair<Address, ir::Tensor>> samples;
    for (size_t i = 0; i < step.buffers.size(); ++i) {
      if (!step.kernel.buffers[i].is_written) continue;
      const jit::Buffer& buffer = inference_.plan->buffers[step.buffers[i]];
      const int64_t bytes = evaluate(buffer.bytes(), inference_.sizes);
      const ir::Tensor sample{
          buffer.type, {std::min(bytes / size_of(buffer.type), kMostElements)}, {}};
      samples.emplace_back(launch.arguments[i], sample);
      samples.emplace_back(launch.arguments[i] + bytes - sample.byte_size(), sample);
      if (!step.keeps_contents && !buffer.has_gaps) queue_.zero(launch.arguments[i], bytes);
    }
    queue_.launch(launch);
    return transformed(samples, [&](const auto& sample) {
      return download(queue_, sample.second.type, sample.second.shape, sample.first);
    });
  }

  Runtime& runtime_;
  Queue& queue_;
  const Inference& inference_;
  std::shared_ptr<const Kernels> kernels_;
  Scratch scratch_;  ///< After the heats it is large enough for all, so launches stay valid.
  std::vector<Final> finals_;
};

void tune(Context& context, const Inference& inference, int candidates) {
  Runtime& runtime = context.model().runtime().on(inference.device);
  std::unordered_map<Digest, codegen::Programs> shortlists;
  codegen::Programs programs;
  for (const Alike& alike : find_alike(inference)) {
    Stage::poll();
    if (runtime.loader().find_tactic(tactic_key(inference, alike))) continue;
    const jit::BoundStep& usual = first_of(inference, alike);
    shortlists[alike.key] = shortlist(
        list_candidates(usual.step->kernel, runtime.target(), inference.variant.sizes), candidates);
    programs =
        concatenated(std::move(programs), concatenated(shortlists[alike.key], {*usual.program}));
  }

  Tuner tuner(context, inference, runtime.loader().load(programs));
  step_through(context, inference, [&](const Alike& alike) {
    if (const codegen::Programs& list = shortlists[alike.key]; list.size() > 1) {
      tuner.run_heat(alike, list);
    }
  });
  const SavedState state(context);
  tuner.run_finals();
  context.wait();
}

}  // namespace

void tune(Context& context, int candidates) {
  const Stage stage("tune");
  const ContextOptions options = context.options();
  check(!options.pins_kernels,
        "the context's kernels are pinned: tune before that, or in another context");
  const auto restore = [&] {
    context.model().forget_variants();
    context.configure(options);
  };
  context.configure({.strategy = Strategy::Eager, .profile = options.profile});
  try {
    observe_each_once(context, [&](const Inference& each) { tune(context, each, candidates); });
    context.wait();
  } catch (...) {
    restore();
    throw;
  }
  restore();
}

}  // namespace ingot::runtime
