// What decides the tokens of a reply, besides the model.
#pragma once

#include "tasks/chat/cache.h"
#include "tasks/chat/sampler.h"

namespace ingot::tasks {

struct Rules {
  /// The engine's own, for a model of so many words.
  static Rules of(const Engine& engine, int64_t words);
  /// With a reply's options, which docs/llm.md lists.
  [[nodiscard]] Rules with(const ingot_option* options) const;

  /// For the token after `text`, of which the reply starts at `reply_start`. The number that is
  /// drawn depends on the seed and the place alone.
  [[nodiscard]] Draw draw_after(Tokens text, size_t reply_start) const;

  int64_t words = 0;
  Ints end_tokens{};
  Ints suppressed{};
  int64_t ngram_size = 0;
  double repetition_penalty = 1;
  double presence_penalty = 0;
  double frequency_penalty = 0;
  Draw sampling{};
  uint64_t seed = 0;
  int64_t max_tokens = INT64_MAX;
  int64_t guesses = 0;
  std::vector<std::string> stops{};
  std::optional<std::string> schema{};
};

/// Up to `count` tokens that followed the last few of the text when those came before.
Ints guess_from_text(const Ints& text, int64_t count);

}  // namespace ingot::tasks
