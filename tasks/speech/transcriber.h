// From a sound to what is said in it, a window at a time.
#pragma once

#include "tasks/chat/cache.h"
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
  void hear(const std::vector<float>& window);
  void feed(int64_t token);
  /// Of the token after the last that was fed.
  std::vector<float> logits();
  std::string detect_language();
  Ints write_down(const Request& request);

  Settings facts_;
  int64_t bands_;
  SpeechTokens tokens_;
  Tokenizer tokenizer_;
  Spectrogram spectrogram_;
  std::vector<Buffer> heard_;
  PagedCache cache_;
  Sequence& text_;
  Context context_;
  std::optional<Download> pending_;
};

}  // namespace ingot::tasks
