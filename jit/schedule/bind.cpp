#include <bitset>

#include "ir/interpreter/interpreter.h"
#include "jit/schedule/bind.h"

namespace ingot::jit {
namespace {

struct LiveRange {
  size_t first = 0;  ///< Steps, inclusive.
  size_t last = 0;
  int64_t bytes = 0;
  int64_t* offset = nullptr;
};

/// Largest first, each in the lowest gap among those that live at the same time.
int64_t place(std::vector<LiveRange> ranges) {
  std::ranges::stable_sort(ranges, std::greater(), &LiveRange::bytes);
  std::vector<LiveRange> placed;  // By offset.
  int64_t total = 0;
  for (const LiveRange& range : ranges) {
    int64_t offset = 0;
    for (const LiveRange& other : placed) {
      if (other.last < range.first || range.last < other.first) continue;
      if (offset + range.bytes <= *other.offset) break;
      offset = std::max(offset, round_up(*other.offset + other.bytes, kAlignment));
    }
    *range.offset = offset;
    total = std::max(total, offset + range.bytes);
    placed.insert(
        std::ranges::upper_bound(placed, offset, {}, [](const LiveRange& x) { return *x.offset; }),
        range);
  }
  return total;
}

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

int64_t bytes_written(const BoundStep& bound, const Plan& plan, const ir::Bounds& sizes) {
  const Step& step = *bound.step;
  ir::Sym bytes = bound.program->workspace_bytes;
  for (size_t i = 0; i < step.buffers.size(); ++i) {
    if (step.kernel.buffers[i].is_written) bytes = bytes + plan.buffers[step.buffers[i]].bytes();
  }
  return sizes.most(bytes);
}

}  // namespace

const codegen::Program& suited_program(const Step& step, const ir::Bounds& sizes) {
  return *std::ranges::find_if(step.programs, [&](const codegen::Program& program) {
    return sizes.is_certain(program.suits);
  });
}

BoundStep bind_step(const Step& step, const codegen::Program& program, const ir::Bounds& sizes) {
  codegen::TensorMaps maps = program.maps;
  for (codegen::TensorMap& map : maps) {
    map.offset = evaluate(map.offset, sizes.sizes);
    for (ir::Sym& extent : map.extents) extent = evaluate(extent, sizes.sizes);
    for (ir::Sym& stride : map.strides) stride = evaluate(stride, sizes.sizes);
  }
  return {&step, &program, sizes.most(program.blocks), evaluate(program.scalars, sizes.sizes),
          std::move(maps)};
}

std::vector<BoundStep> bind_steps(const Steps& steps, const ir::Bounds& sizes) {
  std::vector<BoundStep> bound = transformed(
      steps, [&](const Step& step) { return bind_step(step, suited_program(step, sizes), sizes); });
  std::erase_if(bound, [](const BoundStep& step) { return step.blocks == 0; });
  return bound;
}

Binding lay_out(const Plan& plan, std::vector<BoundStep> steps, const ir::Bounds& sizes,
                const std::function<bool(size_t buffer)>& is_in_arena) {
  Binding binding{std::move(steps), Ints(plan.buffers.size())};
  const std::vector<size_t> horizons = find_horizons(binding.steps);
  std::vector<LiveRange> ranges;
  std::vector<LiveRange> counters;
  std::unordered_map<size_t, size_t> range_of;
  for (size_t now = 0; now < binding.steps.size(); ++now) {
    BoundStep& step = binding.steps[now];
    for (const size_t buffer : step.step->buffers) {
      if (!is_in_arena(buffer)) continue;
      if (range_of.try_emplace(buffer, ranges.size()).second) {
        ranges.push_back(
            {now, now, sizes.most(plan.buffers[buffer].bytes()), &binding.offsets[buffer]});
      }
      size_t& last = ranges[range_of[buffer]].last;
      last = std::max(last, horizons[now]);
    }
    if (const int64_t bytes = sizes.most(step.program->workspace_bytes); bytes > 0) {
      ranges.push_back({now, horizons[now], bytes, &step.workspace});
    }
    if (const int64_t count = sizes.most(step.program->counters); count > 0) {
      counters.push_back({now, horizons[now], count * int64_t{sizeof(uint32_t)}, &step.counters});
    }
  }
  binding.counter_bytes = place(std::move(counters));
  binding.arena_bytes = place(std::move(ranges));
  return binding;
}

Binding bind_plan(const Plan& plan, std::vector<BoundStep> steps, const ir::Bounds& sizes) {
  if (plan.overlaps_steps) untie_branches(plan, steps, sizes);
  return lay_out(plan, std::move(steps), sizes,
                 [&](size_t buffer) { return plan.buffers[buffer].space == Space::Arena; });
}

void untie_branches(const Plan& plan, std::vector<BoundStep>& steps, const ir::Bounds& sizes) {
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
