// What keeps a model from building, gathered so that its owner hears it all at once.
#pragma once

#include <string>
#include <vector>

#include "support/error.h"

namespace ingot::aot {

struct Blocker {
  std::string name;  ///< Of a node or an input.
  std::string op;    ///< Empty for an input.
  std::string message;
};

struct Findings {
  std::vector<Blocker> blockers;
  /// Nodes that depend on a blocker, so that only their operator could be checked.
  int64_t unchecked = 0;
};

/// Notes a failure of `step` among the findings, or lets it through if there are none to keep.
template <class Step>
void attempt(Findings* findings, const std::string& name, const std::string& op, const Step& step) {
  try {
    step();
  } catch (const Error& error) {
    if (findings == nullptr) throw;
    findings->blockers.push_back({name, op, error.what()});
  }
}

}  // namespace ingot::aot
