// From a sound to what is said in it, a window at a time.
#pragma once

#include "tasks/chat/cache.h"
#include "tasks/chat/sampler.h"
#include "tasks/speech/spectrogram.h"
#include "tasks/speech/speech_tokens.h"
#include "tasks/text/tokenizer.h"

namespace ingot::tasks {

class Transcriber {
 public:
  Transcriber(const Runtime& runtime, const Engine& engine, const Options& loading);

  /// docs/speech.md has the options and the report.
  Json transcribe(const std::function<Sound()>& read, const ingot_option* options);

 private:
  struct Request;

  [[nodiscard]] Request request_of(const ingot_option* options) const;
  /// Starts a text about this window.
  Download hear(const std::vector<float>& window);
  /// Sets the token of the next step. With `kLikeliest`, the device finds it in the last logits.
  void pick(int64_t token);
  /// Neither waits. They give the logits after the token.
  Download step();
  Download feed(int64_t token);
  [[nodiscard]] std::string language_in(Download logits) const;
  Ints write_down(const Request& request, Download logits);

  Settings facts_;
  int64_t bands_;
  int64_t words_;
  SpeechTokens tokens_;
  Tokenizer tokenizer_;
  Spectrogram spectrogram_;
  Model model_;
  std::vector<Buffer> heard_;
  PagedCache cache_;
  Sequence& text_;
  Buffer logits_;
  Buffer token_;
  Context context_;
  Context picker_;
  HostInput<int64_t> given_;
  int64_t length_ = 0;  ///< Of the text in the cache.
};

}  // namespace ingot::tasks
