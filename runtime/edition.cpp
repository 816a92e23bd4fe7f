#include "runtime/edition.h"

#include "codegen/specialize.h"

namespace ingot::runtime {
namespace {

using codegen::Program;
using codegen::Programs;

void rewrite(jit::Step& step, const Specialty& specialty) {
  std::optional<codegen::Kernel> kernel = specialize(step.kernel, specialty.sizes);
  if (!kernel) return;
  step.kernel = *std::move(kernel);
  step.programs = generate(step.kernel, specialty.target);
}

std::optional<std::string> find_tactic(const Digest& work, const Specialty& specialty,
                                       Supply& supply) {
  if (!specialty.tactics) return supply.find_tactic(work);
  const auto found = specialty.tactics->find(work);
  return found != specialty.tactics->end() ? std::optional(found->second) : std::nullopt;
}

/// None if tuning has not been here, or found nothing better.
Programs tuned_programs(const jit::Step& step, const std::optional<std::string>& tactic,
                        const Specialty& specialty) {
  if (!tactic || tactic == step.programs.back().tactic) return {};
  const auto candidates = list_candidates(step.kernel, specialty.target, specialty.sizes);
  const auto chosen = std::ranges::find(candidates, tactic, &codegen::Candidate::tactic);
  return chosen == candidates.end() ? Programs() : Programs{chosen->generate()};
}

Programs programs_of(const jit::Steps& steps) {
  Programs programs;
  for (const jit::Step& step : steps) programs = concatenated(std::move(programs), step.programs);
  return programs;
}

}  // namespace

Digest work_key(const jit::Step& step, const ir::SymValues& sizes) {
  const Program& usual = step.programs.back();
  Hasher hasher;
  const auto add = [&](const ir::Syms& values) {
    for (const ir::Sym& value : values) hasher.add(estimate(value, 0, sizes));
  };
  hasher.add(usual.source);
  add(concatenated(usual.scalars, {usual.blocks}));
  for (const codegen::TensorMap& map : usual.maps) {
    add(concatenated(concatenated(map.extents, map.strides), {map.offset}));
    for (const auto& sweep : map.sweeps) hasher.add(sweep.past_end);
  }
  return hasher.digest();
}

jit::Steps write_steps(Supply& supply, const Specialty& specialty, Tactics* used) {
  jit::Steps steps = specialty.plan->steps;
  Stage stage("specialize", std::ssize(steps));
  std::unordered_map<Digest, Programs> tuned;
  for (jit::Step& step : steps) {
    if (specialty.rewrites) rewrite(step, specialty);
    const Digest work = work_key(step, specialty.sizes);
    if (!tuned.contains(work)) {
      const std::optional<std::string> tactic = find_tactic(work, specialty, supply);
      if (tactic && used != nullptr) used->emplace(work, *tactic);
      tuned[work] = tuned_programs(step, tactic, specialty);
    }
    step.programs = concatenated(tuned[work], step.programs);
    stage.advance();
  }
  return steps;
}

Edition make_edition(Supply& supply, const Specialty& specialty) {
  const auto tactics = std::make_shared<Tactics>();
  const auto steps = std::make_shared<jit::Steps>(write_steps(supply, specialty, tactics.get()));
  return {steps, supply.load(programs_of(*steps)), true, specialty.sizes, tactics};
}

Edition order_edition(Supply& supply, const Specialty& specialty) {
  const auto steps = std::make_shared<jit::Steps>();
  const auto tactics = std::make_shared<Tactics>();
  const auto write = [steps, tactics, specialty](Supply& later) {
    return programs_of(*steps = write_steps(later, specialty, tactics.get()));
  };
  return {steps, supply.load_later(write), true, specialty.sizes, tactics};
}

}  // namespace ingot::runtime
