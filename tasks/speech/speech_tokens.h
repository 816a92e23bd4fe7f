// Whisper's tokens: text, then the end, the languages and the tasks, and last the timestamps.
#pragma once

#include "tasks/settings.h"

namespace ingot::tasks {

/// Its times are in frames.
struct Segment {
  int64_t start;
  int64_t end;
  Ints tokens;  ///< Of its text alone.
};

struct SpeechTokens {
  SpeechTokens(const Settings& facts, int64_t words);

  /// The likeliest that may follow `said`. Timestamps never go back, and come in pairs, which end
  /// one segment and start the next.
  [[nodiscard]] int64_t choose(std::span<float> logits, const Ints& said, bool has_timestamps,
                               bool may_end) const;
  /// Adds the whole segments of a window, and gives the frame at which the next window starts.
  int64_t cut(const Ints& said, int64_t first_frame, int64_t end_frame,
              std::vector<Segment>& segments) const;

  int64_t start;
  int64_t end;
  int64_t no_timestamps;
  int64_t first_timestamp;
  int64_t latest_opening;  ///< The last timestamp that a window may start with.
  Ints suppressed;
  Ints suppressed_at_first;
  std::map<std::string, int64_t> languages;  ///< None for a model of English alone.
  std::map<std::string, int64_t> tasks;
};

}  // namespace ingot::tasks
