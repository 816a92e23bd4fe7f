// One conversation on several GPUs, with a process for each.
#pragma once

#include <functional>

#include "cli/arguments.h"

namespace ingot::cli {

/// Gives the user's next turn, or nothing after the last.
using Turns = std::function<std::optional<std::string>()>;
using Talk = std::function<void(const Options& runtime, const Turns& turns)>;

/// Talks on each of the devices that `runtime` lists, as one rank. This process is the first, and
/// the only one that is heard. If another fails, this one ends at once with that failure.
void talk_on_ranks(const Options& runtime, const Turns& turns, const Talk& talk);

}  // namespace ingot::cli
