// Shrinks a trace that goes wrong to the few layers that still do.
#pragma once

#include "capture_replay/replay/player.h"

namespace ingot::replay {

struct Reduction {
  std::string function;  ///< That goes wrong.
  std::string what;
  int64_t layers_before;
  std::vector<std::string> layers;  ///< Each one's operator and name.
  int64_t trials;
};

/// Writes a trace to the new folder `output`. Its trials are made in copies of this process, which
/// must have one thread, and must not have opened a device.
Reduction reduce(const Trace& trace, const Settings& settings, const std::string& output);

}  // namespace ingot::replay
