// When the host must wait for the device's sizes, and how to tell a user why.
#pragma once

#include "jit/schedule/schedule.h"

namespace ingot::jit {

/// If the bounds of a subgraph's tensors add up to more, they get memory only once they are known.
constexpr int64_t kMostBoundedBytes = int64_t{512} << 20;

/// "the host waits for", and so on. `purpose` may be empty.
std::string describe_wait(ir::Value decider, std::string_view purpose);

/// Nothing if the bounds decide these values.
std::optional<std::string> why_wait(const Schedule& schedule, const ir::Bounds& sizes,
                                    const ir::Syms& values, std::string_view purpose);

/// Nothing if the subgraph can be launched without knowing more. The plan is any of its own.
std::optional<std::string> why_wait(const Schedule& schedule, const ir::Bounds& sizes,
                                    const Subgraph& subgraph, const Plan& plan);

/// A kernel that does flow may name the sizes of a branch that is not taken. They count as zero.
void add_missing_sizes(const Subgraph& subgraph, ir::Bounds& sizes);

/// What the host knows once it has launched the subgraph.
void forget_what_changes(const Schedule& schedule, const Subgraph& subgraph, ir::Bounds& sizes);

}  // namespace ingot::jit
