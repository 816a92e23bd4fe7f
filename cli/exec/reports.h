// trtexec's lines and exports. Scripts depend on their order and their spacing.
#pragma once

#include "cli/exec/timing.h"

namespace ingot::exec {

/// Each prints, and writes the file that the flags name, if any.
void report_times(const Flags& flags, const std::vector<Query>& queries);
void report_outputs(const Flags& flags, const Job& job);
void report_profile(const Flags& flags, const std::vector<KernelTimes>& kernels);
void report_layers(const Flags& flags, const std::string& plan);

}  // namespace ingot::exec
