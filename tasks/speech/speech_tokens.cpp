#include "tasks/speech/speech_tokens.h"

#include <cmath>

namespace ingot::tasks {

SpeechTokens::SpeechTokens(const Settings& facts, int64_t words) {
  const auto all = [&](const Settings& holder, const std::string& key) {
    Ints tokens = holder.tokens(key);
    if (!std::ranges::all_of(tokens, [&](int64_t x) { return x >= 0 && x + 1 < words; }))
      holder.needs("the model's own tokens", key);
    return tokens;
  };
  const auto one = [&](const Settings& holder, const std::string& key) {
    if (all(holder, key).size() != 1) holder.needs("a token", key);
    return all(holder, key)[0];
  };
  start = one(facts, "decoder_start_token_id");
  end = one(facts, "eos_token_id");
  no_timestamps = one(facts, "no_timestamps_token_id");
  first_timestamp = no_timestamps + 1;
  latest_opening =
      std::min(first_timestamp + facts.size("max_initial_timestamp_index", words), words - 1);
  suppressed = all(facts, "suppress_tokens");
  suppressed_at_first = all(facts, "begin_suppress_tokens");
  const Settings codes = facts.section("lang_to_id");
  for (const auto& entry : codes.all().items()) {
    const std::string& marked = entry.key();  // Such as <|en|>.
    if (marked.size() > 4) languages[marked.substr(2, marked.size() - 4)] = one(codes, marked);
  }
  for (const char* task : {"transcribe", "translate"}) {
    if (!languages.empty()) tasks[task] = one(facts.section("task_to_id"), task);
  }
}

int64_t SpeechTokens::choose(std::span<float> logits, const Ints& said, bool has_timestamps,
                             bool may_end) const {
  const int64_t words = std::ssize(logits);
  const auto forbid = [&](int64_t first, int64_t last) {
    std::fill(logits.begin() + first, logits.begin() + last, -INFINITY);
  };
  const auto best = [&](int64_t first, int64_t last) {
    // Unlike max_element's, these comparisons do not wait for each other.
    int64_t place = first;
    for (int64_t next = first; next < last;) {
      place = next;
      const float peak = logits[place];
      next = std::find_if(logits.begin() + place, logits.begin() + last,
                          [peak](float x) { return x > peak; }) -
             logits.begin();
    }
    return place;
  };
  const auto is_time = [&](int64_t token) { return token >= first_timestamp; };
  for (const int64_t token :
       said.empty() ? concatenated(suppressed, suppressed_at_first) : suppressed)
    forbid(token, token + 1);
  if (!may_end) forbid(end, end + 1);
  if (!has_timestamps) return best(0, no_timestamps);
  if (said.empty()) return best(first_timestamp, latest_opening + 1);

  const bool has_opened = is_time(said.back()) && (said.size() < 2 || is_time(said.end()[-2]));
  const bool has_closed = is_time(said.back()) && !has_opened;
  if (has_closed) forbid(0, end);
  const int64_t text = best(0, no_timestamps);
  const int64_t earliest = std::ranges::max(said) + (has_closed ? 0 : 1);
  if (has_opened || earliest == words) return text;
  // The timestamps' chances count together.
  double chance = 0;
  for (const float logit : logits.subspan(earliest)) chance += std::exp(logit - logits[text]);
  return chance > 1 ? best(earliest, words) : text;
}

int64_t SpeechTokens::cut(const Ints& said, int64_t first_frame, int64_t end_frame,
                          std::vector<Segment>& segments) const {
  const auto is_time = [&](int64_t token) { return token >= first_timestamp; };
  const auto frame_of = [&](int64_t token) { return first_frame + 2 * (token - first_timestamp); };
  const auto add = [&](Segment segment) {
    segment.end = std::min(segment.end, end_frame);
    segment.start = std::min(segment.start, segment.end);
    if (!segment.tokens.empty()) segments.push_back(std::move(segment));
  };
  Segment open{first_frame, end_frame, {}};
  int64_t resume = first_frame;
  for (size_t i = 0; i < said.size(); ++i) {
    if (said[i] < end) open.tokens.push_back(said[i]);
    if (!is_time(said[i])) continue;
    if (i == 0 || is_time(said[i - 1])) {
      open.start = frame_of(said[i]);
      continue;
    }
    open.end = frame_of(said[i]);
    // One that ends the window says that nothing more is said in it.
    resume = i + 1 == said.size() ? end_frame : open.end;
    add(std::exchange(open, {open.end, end_frame, {}}));
  }
  if (resume > first_frame) return resume;
  add(open);
  return end_frame;
}

}  // namespace ingot::tasks
