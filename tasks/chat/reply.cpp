#include "tasks/chat/reply.h"

namespace ingot::tasks {

Reply::Reply(Rules rules, Ints prompt, int64_t capacity, const Tokenizer* tokenizer,
             std::unique_ptr<Matcher> matcher, bool starts_text)
    : rules_(std::move(rules)),
      tokens_(std::move(prompt)),
      prompt_size_(tokens_.size()),
      capacity_(capacity),
      tokenizer_(tokenizer),
      matcher_(std::move(matcher)),
      state_(matcher_ ? matcher_->start() : 0),
      starts_text_(starts_text) {
  if (room() <= 0) end(rules_.max_tokens == 0 ? "max_tokens" : "context_full");
}

int64_t Reply::room() const {
  return std::min<int64_t>(rules_.max_tokens - (tokens_.size() - prompt_size_),
                           capacity_ - std::ssize(tokens_));
}

std::vector<Draw> Reply::draws(Ints& guesses) {
  const size_t length = tokens_.size();
  Ints longer = guesses.empty() ? Ints() : concatenated(tokens_, guesses);
  const Tokens text = guesses.empty() ? tokens_ : longer;
  std::vector<Draw> rows;
  for (Matcher::State state = state_;;) {
    rows.push_back(rules_.draw_after(text.first(length + rows.size()), prompt_size_));
    if (matcher_) rows.back().allowed = matcher_->allowed(state);
    if (rows.size() > guesses.size()) return rows;
    if (!matcher_) continue;
    state = matcher_->after(state, guesses[rows.size() - 1]);
    if (state < 0 || matcher_->is_over(state)) {
      guesses.resize(rows.size() - 1);
      return rows;
    }
  }
}

void Reply::add(const Drawn& drawn) {
  const Clock::time_point now = Clock::now();
  if (!first_) first_ = now;
  if (contains(rules_.end_tokens, drawn.token)) return end("end");
  const std::string bytes =
      tokenizer_ != nullptr ? tokenizer_->bytes_of(drawn.token, starts_text_ && !has_tokens()) : "";
  last_ = now;
  tokens_.push_back(drawn.token);
  log_probabilities_.push_back(drawn.log_probability);
  bool has_stopped = false;
  pieces_.push_back({drawn, release(stream_.add(bytes), has_stopped)});
  if (has_stopped) return end("stop");
  if (matcher_) state_ = matcher_->after(state_, drawn.token);
  if (matcher_ && matcher_->is_over(state_)) return end("end");
  if (room() == 0) end(std::ssize(tokens_) < capacity_ ? "max_tokens" : "context_full");
}

std::string Reply::release(const std::string& more, bool& has_stopped) {
  held_ += more;
  size_t whole = std::string::npos;
  size_t begun = held_.size();
  for (const std::string& stop : rules_.stops) {
    whole = std::min(whole, held_.find(stop));
    for (size_t at = 0; at < begun; ++at) {
      if (stop.starts_with(std::string_view(held_).substr(at))) begun = at;
    }
  }
  has_stopped = whole != std::string::npos;
  std::string certain = held_.substr(0, has_stopped ? whole : begun);
  held_.erase(0, has_stopped ? held_.size() : begun);
  if (has_stopped) stream_.finish();
  text_ += certain;
  return certain;
}

void Reply::end(const std::string& reason) {
  stop_reason_ = reason;
  const std::string rest = std::exchange(held_, {}) + stream_.finish();
  text_ += rest;
  if (!rest.empty()) pieces_.push_back({{{-1, 0}, {}}, rest});
}

std::optional<TextPiece> Reply::take_piece() {
  if (pieces_.empty()) return std::nullopt;
  TextPiece piece = std::move(pieces_.front());
  pieces_.pop_front();
  return piece;
}

Json Reply::describe() const {
  using Seconds = std::chrono::duration<double>;
  const int64_t count = std::ssize(log_probabilities_);
  return {{"text", text_},
          {"tokens", part(tokens_, prompt_size_, std::ssize(tokens_))},
          {"logprobs", log_probabilities_},
          {"prompt_tokens", part(tokens_, 0, prompt_size_)},
          {"reused", reused.value_or(0)},
          {"guessed", right_guesses},
          {"seed", rules_.seed},
          {"stop_reason", is_over() ? Json(stop_reason_) : Json()},
          {"first_token_ms", first_ ? 1e3 * Seconds(*first_ - begun_).count() : 0},
          {"tokens_per_s", count > 1 && last_ > *first_
                               ? static_cast<double>(count - 1) / Seconds(last_ - *first_).count()
                               : 0}};
}

}  // namespace ingot::tasks
