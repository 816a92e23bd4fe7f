// Where a handle came from, as far as a trace shows.
#pragma once

#include "capture_replay/replay/trace.h"

namespace ingot::replay {

using NamedTensors = std::map<std::string, ir::Tensor>;

/// The call that made the handle of this kind that `user` takes.
Call maker_of(const Call& user, std::string_view kind, const Trace& trace);

/// The weights that an engine got after its build.
struct Refits {
  std::vector<NamedTensors> recorded{};  ///< In order.
  NamedTensors stand_ins{};              ///< Seeded, for those that were left out.
};

struct Lineage {
  Call build;  ///< It may be another process's.
  Refits refits{};
};

/// Of the engine that `user` takes.
Lineage lineage_of(const Call& user, const Trace& trace);

}  // namespace ingot::replay
