// How fast each pair of a head's features turns with its token's position.
#pragma once

#include "tasks/settings.h"

namespace ingot::tasks {

struct Rotary {
  std::vector<float> speeds;  ///< In radians for each position. A head's other features stay.
  double gain = 1;
  /// With LongRoPE, all of a text that is longer than this turns at other speeds.
  int64_t short_length = 0;
  std::vector<float> long_speeds{};

  bool operator==(const Rotary&) const = default;
};

/// The model's one set of parameters.
Settings rope_parameters(const Settings& config);
/// `base` is for parameters that name none.
Rotary read_rotary(const Settings& config, const Settings& rope, double base, int64_t head_size);

}  // namespace ingot::tasks
