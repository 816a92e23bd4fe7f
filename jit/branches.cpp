#include "jit/branches.h"

#include <bitset>

namespace ingot::jit {
namespace {

constexpr int64_t kMostRunBytes = int64_t{8} << 20;
constexpr int64_t kLongestRun = 64;

/// Bit d stands for the step that is d before some other. It covers that one's run and the last.
using Earlier = std::bitset<2 * kLongestRun + 1>;

Earlier ancestors_of(const BoundStep& step, const std::vector<Earlier>& of_earlier_steps) {
  Earlier ancestors;
  for (const int64_t distance : step.follows) {
    if (distance > std::ssize(of_earlier_steps)) continue;
    ancestors |= of_earlier_steps.end()[-distance] << distance;
    ancestors.set(distance);
  }
  return ancestors;
}

/// A buffer is written before it is read, and never again after.
bool must_follow(const Step& later, const Step& earlier, const Plan& plan) {
  if (later.overwrites_input) return true;
  for (size_t i = 0; i < earlier.buffers.size(); ++i) {
    const auto use = std::ranges::find(later.buffers, earlier.buffers[i]);
    if (!earlier.kernel.buffers[i].is_written || use == later.buffers.end()) continue;
    const bool both_write = later.kernel.buffers[use - later.buffers.begin()].is_written;
    if (!both_write || !plan.buffers[*use].is_assembled) return true;
  }
  return false;
}

int64_t bytes_written(const BoundStep& bound, const Plan& plan, const ir::SymValues& sizes) {
  const Step& step = *bound.step;
  ir::Sym bytes = bound.program->workspace_bytes;
  for (size_t i = 0; i < step.buffers.size(); ++i) {
    if (step.kernel.buffers[i].is_written) bytes = bytes + plan.buffers[step.buffers[i]].bytes();
  }
  return evaluate(bytes, sizes);
}

}  // namespace

void untie_branches(const Plan& plan, std::vector<BoundStep>& steps, const ir::SymValues& sizes) {
  std::vector<Earlier> ancestors;
  int64_t last_run = 0;
  int64_t run = 0;
  int64_t run_bytes = 0;
  for (int64_t now = 0; now < std::ssize(steps); ++now) {
    BoundStep& step = steps[now];
    const int64_t bytes = bytes_written(step, plan, sizes);
    run_bytes += bytes;
    if (now > run && (run_bytes > kMostRunBytes || now - run == kLongestRun)) {
      std::tie(last_run, run, run_bytes) = std::tuple(run, now, bytes);
    }
    step.follows.clear();
    Earlier implied;
    for (int64_t other = now - 1; other >= last_run; --other) {
      if (implied[now - other] ||
          (other >= run && !must_follow(*step.step, *steps[other].step, plan)))
        continue;
      step.follows.push_back(now - other);
      implied = ancestors_of(step, ancestors);
    }
    ancestors.push_back(implied);
  }
}

std::vector<size_t> find_horizons(const std::vector<BoundStep>& steps) {
  std::vector<size_t> horizons;
  std::vector<Earlier> ancestors;
  for (size_t now = 0; now < steps.size(); ++now) {
    ancestors.push_back(ancestors_of(steps[now], ancestors));
    horizons.push_back(now);
    for (size_t distance = 1; distance <= std::min<size_t>(now, kLongestRun); ++distance) {
      if (!ancestors[now][distance]) horizons[now - distance] = now;
    }
  }
  return horizons;
}

}  // namespace ingot::jit
