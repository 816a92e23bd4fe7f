// Repeats a trace's calls through the public API, and compares their results with those recorded.
#pragma once

#include "capture_replay/replay/trace.h"

namespace ingot::replay {

struct Settings {
  std::string device{};  ///< Empty for the recorded one.
  bool allows_code = false;
  /// Hears of what limits the replay, and of a call that may crash, before that is made.
  std::function<void(const std::string&)> notice = [](const std::string&) {};
};

struct Finding {
  Place place;
  std::string function;
  std::string what;
};

struct Outcome {
  int64_t repeated = 0;
  int64_t passed_over = 0;
  int64_t equal_outputs = 0;  ///< To the bit.
  int64_t close_outputs = 0;
  int64_t differences = 0;
  std::optional<Finding> first_difference{};
  std::vector<Finding> failures{};    ///< That came again, as recorded.
  std::vector<Finding> unfinished{};  ///< That never returned when they were recorded.
  std::optional<Engine> engine{};     ///< The last that was made.
};

/// The calls of all threads are made on this one, in the order in which they began. It fails
/// if there is none that it can repeat.
Outcome play(const Trace& trace, const Settings& settings);

}  // namespace ingot::replay
