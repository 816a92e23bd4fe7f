#include "jit/schedule/waits.h"

#include "jit/lower/passes.h"
#include "support/text.h"

namespace ingot::jit {

std::string describe_wait(Value decider, std::string_view purpose) {
  return fmt::format("the host waits for what '{}' decides{}{}", join(decider->origins),
                     purpose.empty() ? "" : ", ", purpose);
}

std::optional<std::string> why_wait(const Schedule& schedule, const Bounds& sizes,
                                    const Syms& values, std::string_view purpose) {
  const std::optional<std::string> name = sizes.unknown_in(values);
  if (!name) return std::nullopt;
  return describe_wait(schedule.counts.table.at(*name).decider, purpose);
}

std::optional<std::string> why_wait(const Schedule& schedule, const Bounds& sizes,
                                    const Subgraph& subgraph, const Plan& plan) {
  if (sizes.open.empty()) return std::nullopt;
  for (const std::string& name : concatenated(subgraph.shaping, subgraph.shifting)) {
    if (sizes.open.contains(name) && !subgraph.annotations.counts.contains(name))
      return describe_wait(schedule.counts.table.at(name).decider, "as that size has no bound");
  }
  if (subgraph.is_foreseen) return std::nullopt;
  Syms excessive;
  int64_t slack = 0;
  for (const Buffer& buffer : plan.buffers) {
    const Interval bytes = sizes.range(buffer.bytes());
    if (buffer.space == Space::Input || bytes.low == bytes.high) continue;
    slack += std::clamp<int64_t>(bytes.high, 0, kMostBoundedBytes + 1);
    if (slack > kMostBoundedBytes) excessive.push_back(buffer.bytes());
  }
  for (const Sym& count : plan.element_counts) {
    if (sizes.most(count) > kMostNarrowElements) excessive.push_back(count);
  }
  return why_wait(schedule, sizes, excessive, "as that size's bound would take too much memory");
}

void add_missing_sizes(const Subgraph& subgraph, Bounds& sizes) {
  if (!subgraph.steering) return;
  for (const std::string& name : concatenated(subgraph.shaping, subgraph.shifting))
    sizes.sizes.emplace(name, 0);
}

void forget_what_changes(const Schedule& schedule, const Subgraph& subgraph, Bounds& sizes) {
  using codegen::Steering;
  if (!subgraph.steers()) return;
  const Match changed{[](const Steering::Measure& x) { return Syms{x.above, x.below}; },
                      [](const Steering::Assign& x) { return Syms{x.size}; },
                      [](const auto&) { return Syms(); }};
  for (const Steering::Instruction& instruction :
       subgraph.steering->kernel.as<Steering>()->instructions) {
    for (const std::string& name : sizes_in(std::visit(changed, instruction)))
      sizes.reopen(name, schedule.counts.table.at(name).bound);
  }
}

}  // namespace ingot::jit
