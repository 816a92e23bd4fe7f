// Setting up a runtime as a trace's was, as far as this machine allows.
#pragma once

#include "capture_replay/replay/player.h"
#include "ingot/runtime.hpp"

namespace ingot::replay {

struct Machine {
  Runtime runtime;
  bool is_as_recorded;  ///< The same kind of hardware and the same target.
};

/// `cache` stands in for the app's caches.
Machine open_machine(const Call& creation, const Settings& settings, const std::string& cache = "");

Options loading_options(const Call& load, const Settings& settings);

/// What made the runtime and the context choose an inference's kernels.
Options tactics_of(const Field& inference, const Trace& trace);
Options strategy_of(const Field& inference);
/// The seed that a context drew as it was made. A trace that gives none is from when all had zero.
std::string seed_of(const Call& creation);

}  // namespace ingot::replay
