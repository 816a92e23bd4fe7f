#include "jit/bind.h"

#include "ir/interpreter.h"
#include "jit/branches.h"

namespace ingot::jit {
namespace {

struct Lease {
  size_t first = 0;  ///< Steps, inclusive.
  size_t last = 0;
  int64_t bytes = 0;
  int64_t* offset = nullptr;
};

/// Largest first, each in the lowest gap among those that live at the same time.
int64_t place(std::vector<Lease> leases) {
  std::ranges::stable_sort(leases, std::greater(), &Lease::bytes);
  std::vector<Lease> placed;  // By offset.
  int64_t total = 0;
  for (const Lease& lease : leases) {
    int64_t offset = 0;
    for (const Lease& other : placed) {
      if (other.last < lease.first || lease.last < other.first) continue;
      if (offset + lease.bytes <= *other.offset) break;
      offset = std::max(offset, round_up(*other.offset + other.bytes, kAlignment));
    }
    *lease.offset = offset;
    total = std::max(total, offset + lease.bytes);
    placed.insert(
        std::ranges::upper_bound(placed, offset, {}, [](const Lease& x) { return *x.offset; }),
        lease);
  }
  return total;
}

}  // namespace

const codegen::Program& suited_program(const Step& step, const ir::SymValues& sizes) {
  return *std::ranges::find_if(step.programs, [&](const codegen::Program& program) {
    return evaluate(program.suits, sizes) != 0;
  });
}

BoundStep bind_step(const Step& step, const codegen::Program& program, const ir::SymValues& sizes) {
  codegen::TensorMaps maps = program.maps;
  for (codegen::TensorMap& map : maps) {
    map.offset = evaluate(map.offset, sizes);
    for (ir::Sym& extent : map.extents) extent = evaluate(extent, sizes);
    for (ir::Sym& stride : map.strides) stride = evaluate(stride, sizes);
  }
  return {&step, &program, evaluate(program.blocks, sizes), evaluate(program.scalars, sizes),
          std::move(maps)};
}

std::vector<BoundStep> bind_steps(const Steps& steps, const ir::SymValues& sizes) {
  std::vector<BoundStep> bound = transformed(
      steps, [&](const Step& step) { return bind_step(step, suited_program(step, sizes), sizes); });
  std::erase_if(bound, [](const BoundStep& step) { return step.blocks == 0; });
  return bound;
}

Binding lay_out(const Plan& plan, std::vector<BoundStep> steps, const ir::SymValues& sizes,
                const std::function<bool(size_t buffer)>& is_in_arena) {
  Binding binding{std::move(steps), Ints(plan.buffers.size())};
  const std::vector<size_t> horizons = find_horizons(binding.steps);
  std::vector<Lease> leases;
  std::vector<Lease> counters;
  std::unordered_map<size_t, size_t> lease_of;
  for (size_t now = 0; now < binding.steps.size(); ++now) {
    BoundStep& step = binding.steps[now];
    for (const size_t buffer : step.step->buffers) {
      if (!is_in_arena(buffer)) continue;
      if (lease_of.try_emplace(buffer, leases.size()).second) {
        leases.push_back(
            {now, now, evaluate(plan.buffers[buffer].bytes(), sizes), &binding.offsets[buffer]});
      }
      size_t& last = leases[lease_of[buffer]].last;
      last = std::max(last, horizons[now]);
    }
    if (const int64_t bytes = evaluate(step.program->workspace_bytes, sizes); bytes > 0) {
      leases.push_back({now, horizons[now], bytes, &step.workspace});
    }
    if (const int64_t count = evaluate(step.program->counters, sizes); count > 0) {
      counters.push_back({now, horizons[now], count * int64_t{sizeof(uint32_t)}, &step.counters});
    }
  }
  binding.counter_bytes = place(std::move(counters));
  binding.arena_bytes = place(std::move(leases));
  return binding;
}

Binding schedule(const Plan& plan, std::vector<BoundStep> steps, const ir::SymValues& sizes) {
  if (plan.overlaps_steps) untie_branches(plan, steps, sizes);
  return lay_out(plan, std::move(steps), sizes,
                 [&](size_t buffer) { return plan.buffers[buffer].space == Space::Arena; });
}

}  // namespace ingot::jit
