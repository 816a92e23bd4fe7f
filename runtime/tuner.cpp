#include "runtime/tuner.h"

#include <cmath>

#include "runtime/timing.h"
#include "support/log.h"

namespace ingot::runtime {
namespace {

using codegen::Program;

/// Programs differ only in the order of their sums, and in where they round.
constexpr double kTolerance = 1e-2;
/// Less than this is noise, and no reason to leave the usual program.
constexpr double kLeastGain = 1.01;

/// The cost model ranks a family's members better than it ranks families, so take few of each.
codegen::Programs shortlist(const codegen::Candidates& candidates, int count) {
  const int of_each_family = std::max(2, count / 6);
  std::map<std::string, int> taken;
  codegen::Programs programs;
  for (const codegen::Candidate& candidate : candidates) {
    if (std::ssize(programs) < count && taken[candidate.family]++ < of_each_family) {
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

class Tuner {
 public:
  explicit Tuner(Context& context)
      : runtime_(context.model().runtime()),
        queue_(context.queue()),
        inference_(context.inference()),
        scratch_(runtime_, queue_) {}

  std::string pick(const Alike& alike, const codegen::Programs& programs) {
    const size_t first = alike.steps.front();
    const jit::BoundStep& usual = inference_.binding.steps[first];
    const double usual_time = time_kernel(queue_, inference_, alike, inference_.launches[first]);
    std::multimap<double, const Program*> by_time;
    for (const Program& program : programs) {
      const double time = time_kernel(queue_, inference_, alike, launch_of(*usual.step, program));
      log(LogLevel::Info, "{}: {:.2f} us with {}",
          codegen::describe(usual.step->kernel, inference_.sizes), time, program.tactic);
      by_time.emplace(time, &program);
    }
    for (const auto& [time, program] : by_time) {
      if (time * kLeastGain > usual_time) break;
      const std::vector<ir::Tensor> expected = results_of(*usual.step, inference_.launches[first]);
      if (std::ranges::equal(expected, results_of(*usual.step, launch_of(*usual.step, *program)),
                             agree)) {
        return program->tactic;
      }
      log(LogLevel::Warning, "tuning passed over '{}' for {}, whose results differ",
          program->tactic, join(usual.step->origins));
    }
    return usual.program->tactic;
  }

 private:
  Launch launch_of(const jit::Step& step, const Program& program) {
    const jit::Binding alone =
        lay_out(inference_.loaded->plan, {bind_step(step, program, inference_.sizes)},
                inference_.sizes, [](size_t) { return false; });
    scratch_.reserve(alone);
    return scratch_.launch(alone.steps[0], inference_.addresses);
  }

  /// Both ends of each buffer that the launch writes.
  std::vector<ir::Tensor> results_of(const jit::Step& step, const Launch& launch) {
    constexpr int64_t kMostElements = 1 << 18;
    std::vector<std::pair<Address, ir::Tensor>> samples;
    for (size_t i = 0; i < step.buffers.size(); ++i) {
      if (!step.kernel.buffers[i].is_written) continue;
      const jit::Buffer& buffer = inference_.loaded->plan.buffers[step.buffers[i]];
      const int64_t bytes = evaluate(buffer.bytes(), inference_.sizes);
      const ir::Tensor sample{
          buffer.type, {std::min(bytes / size_of(buffer.type), kMostElements)}, {}};
      samples.emplace_back(launch.arguments[i], sample);
      samples.emplace_back(launch.arguments[i] + bytes - sample.byte_size(), sample);
      if (!step.keeps_contents) queue_.zero(launch.arguments[i], bytes);
    }
    queue_.launch(launch);
    return transformed(samples, [&](const auto& sample) {
      std::vector<std::byte> data(sample.second.byte_size());
      queue_.download(data, sample.first);
      return ir::Tensor{sample.second.type, sample.second.shape,
                        SharedBytes::holding(std::move(data))};
    });
  }

  Runtime& runtime_;
  Queue& queue_;
  const Inference& inference_;
  Scratch scratch_;
};

}  // namespace

void tune(Context& context, int candidates) {
  Runtime& runtime = context.model().runtime();
  const Inference& inference = context.inference();
  std::unordered_map<Digest, codegen::Programs> shortlists;
  std::vector<const Program*> programs;
  for (const Alike& alike : find_alike(inference, runtime)) {
    if (runtime.find_tactic(alike.key)) continue;
    const codegen::Kernel& kernel = inference.binding.steps[alike.steps.front()].step->kernel;
    shortlists[alike.key] =
        shortlist(list_candidates(kernel, runtime.device().target(), inference.sizes), candidates);
    for (const Program& program : shortlists[alike.key]) programs.push_back(&program);
  }
  runtime.load(programs);

  Tuner tuner(context);
  step_through(context, [&](const Alike& alike) {
    if (const codegen::Programs& list = shortlists[alike.key]; list.size() > 1) {
      runtime.put_tactic(alike.key, tuner.pick(alike, list));
    }
  });
  context.forget_tactics();
}

}  // namespace ingot::runtime
