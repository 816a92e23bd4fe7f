// One reply as it is written: its tokens become text, until something ends it.
#pragma once

#include <chrono>
#include <deque>

#include "tasks/chat/grammar.h"
#include "tasks/chat/rules.h"
#include "tasks/text/tokenizer.h"

namespace ingot::tasks {

/// A token, and the text that it makes certain. The last may have text alone, and the token -1.
struct TextPiece : Drawn {
  std::string text;
};

class Reply {
 public:
  /// `tokenizer` and `matcher` may be null. A reply that `starts_text` loses a space in front, if
  /// the tokenizer's texts do.
  Reply(Rules rules, Ints prompt, int64_t capacity, const Tokenizer* tokenizer,
        std::unique_ptr<Matcher> matcher, bool starts_text);

  [[nodiscard]] const Rules& rules() const { return rules_; }
  /// The prompt, and then its own.
  [[nodiscard]] const Ints& tokens() const { return tokens_; }
  [[nodiscard]] const std::string& text() const { return text_; }
  /// How many more tokens it may have.
  [[nodiscard]] int64_t room() const;
  [[nodiscard]] bool is_over() const { return !stop_reason_.empty(); }
  [[nodiscard]] bool has_tokens() const { return tokens_.size() > prompt_size_; }
  [[nodiscard]] const std::string& stop_reason() const { return stop_reason_; }

  /// For its next token, and for the one after each guess. It drops the guesses that cannot come
  /// true.
  std::vector<Draw> draws(Ints& guesses);
  void add(const Drawn& drawn);
  void end(const std::string& reason);
  std::optional<TextPiece> take_piece();

  [[nodiscard]] Json describe() const;

  std::optional<int64_t> reused;  ///< Of the prompt's tokens, once it has been started on.
  int64_t right_guesses = 0;

 private:
  using Clock = std::chrono::steady_clock;

  /// Gives what can be no part of a stop string, and says whether one has come.
  std::string release(const std::string& more, bool& has_stopped);

  Rules rules_;
  Ints tokens_;
  size_t prompt_size_;
  int64_t capacity_;
  const Tokenizer* tokenizer_;
  std::unique_ptr<Matcher> matcher_;
  Matcher::State state_;
  bool starts_text_;
  Utf8Stream stream_;
  std::string held_;
  std::string text_;
  std::deque<TextPiece> pieces_;
  std::vector<double> log_probabilities_;
  std::string stop_reason_;
  Clock::time_point begun_ = Clock::now();
  std::optional<Clock::time_point> first_;
  Clock::time_point last_;
};

}  // namespace ingot::tasks
