// Checks and times each family of kernels on a GPU, with no model of the user's.
#pragma once

#include "runtime/kernels/runtime.h"

namespace ingot::runtime {

struct SurveyEntry {
  std::string name;
  double error = 0;  ///< Of a small case, as a Specimen measures it.
  bool is_right = false;
  // Of a large case, and of its last kernel.
  double microseconds = 0;
  double estimated_microseconds = 0;
  std::string kernel{};
  std::string tactic{};
  int64_t flops = 0;
};

/// Unless `times`, it only checks.
std::vector<SurveyEntry> survey(const std::shared_ptr<Runtime>& runtime, bool times = true);

}  // namespace ingot::runtime
