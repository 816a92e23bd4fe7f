#include "tasks/chat/rules.h"

#include <charconv>
#include <cmath>
#include <random>
#include <ranges>

#include "support/hash.h"
#include "support/options.h"
#include "tasks/settings.h"
#include "tasks/unicode.h"

namespace ingot::tasks {
namespace {

/// An option within its bounds.
template <class T>
T number_in(const OptionList& list, const std::string& key, T otherwise, T least, T most) {
  const std::optional<std::string> given = list.string(key);
  if (!given) return otherwise;
  T value{};
  const char* end = given->data() + given->size();
  const auto [stop, error] = std::from_chars(given->data(), end, value);
  check(error == std::errc() && stop == end && value >= least && value <= most,
        "the option '{}' is a number from {} to {}, not '{}'", key, least, most, *given);
  return value;
}

}  // namespace

Rules Rules::of(const Engine& engine, int64_t words) {
  return reading("the engine's metadata", [&] {
    const auto entry = [&](const char* key) {
      expect_modest_json(engine.metadata(key).value_or(""), "the engine's metadata", words + 1024);
      return Document::parse(engine.metadata(key).value_or(""));
    };
    const auto tokens = [&](const char* key) {
      Ints all = entry(key);
      std::erase_if(all, [&](int64_t token) { return token < 0 || token >= words; });
      return all;
    };
    const Document usual = entry("sampling");
    Rules rules{words, tokens("end_tokens"), tokens("suppress_tokens"),
                entry("no_repeat_ngram_size"), entry("repetition_penalty")};
    rules.sampling = {.temperature = usual.at("temperature"),
                      .top_k = usual.at("top_k"),
                      .top_p = usual.at("top_p"),
                      .min_p = usual.at("min_p")};
    return rules;
  });
}

Rules Rules::with(const ingot_option* options) const {
  const OptionList list(
      options, {"frequency_penalty", "ignore_end", "max_tokens", "min_p", "presence_penalty",
                "repetition_penalty", "schema", "seed", "speculate", "stop", "temperature", "top_k",
                "top_logprobs", "top_p"});
  std::random_device entropy;
  Rules rules = *this;
  Draw& draw = rules.sampling;
  draw.temperature = number_in(list, "temperature", draw.temperature, 0.0F, 100.0F);
  draw.top_k = number_in<int64_t>(list, "top_k", draw.top_k, 0, INT32_MAX);
  draw.top_p = number_in(list, "top_p", draw.top_p, 0.0F, 1.0F);
  draw.min_p = number_in(list, "min_p", draw.min_p, 0.0F, 1.0F);
  draw.alternatives = number_in<int64_t>(list, "top_logprobs", 0, 0, Sampler::kMostAlternatives);
  rules.repetition_penalty = number_in(list, "repetition_penalty", repetition_penalty, 0.01, 100.0);
  rules.presence_penalty = number_in(list, "presence_penalty", 0.0, -100.0, 100.0);
  rules.frequency_penalty = number_in(list, "frequency_penalty", 0.0, -100.0, 100.0);
  rules.seed =
      number_in<uint64_t>(list, "seed", uint64_t{entropy()} << 32 | entropy(), 0, UINT64_MAX);
  rules.max_tokens = number_in<int64_t>(list, "max_tokens", INT64_MAX, 0, INT64_MAX);
  rules.guesses = number_in<int64_t>(list, "speculate", guesses, 0, Sampler::kMostRows - 1);
  rules.schema = list.string("schema");
  rules.stops = list.all("stop");
  for (const std::string& stop : rules.stops) {
    expect_utf8(stop, "the option 'stop'");
    check(!stop.empty() && stop.size() <= 1024, "the option 'stop' takes from 1 to 1,024 bytes");
  }
  if (list.flag("ignore_end", false)) rules.end_tokens.clear();
  return rules;
}

Draw Rules::draw_after(Tokens text, size_t reply_start) const {
  Draw draw = sampling;
  const uint64_t bits = Hasher().add(static_cast<int64_t>(seed)).add(std::ssize(text)).digest().low;
  draw.uniform = std::ldexp(static_cast<float>(bits >> 40), -24);

  const bool counts = presence_penalty != 0 || frequency_penalty != 0;
  if (repetition_penalty == 1 && !counts && ngram_size <= 0 && suppressed.empty()) return draw;
  std::vector<int32_t> places(words, -1);
  const auto change_of = [&](int64_t token) -> Draw::Change& {
    if (places[token] >= 0) return draw.changes[places[token]];
    places[token] = static_cast<int32_t>(draw.changes.size());
    return draw.changes.emplace_back(Draw::Change{token});
  };
  for (const int64_t token : counts ? text.subspan(reply_start) : Tokens()) {
    const double penalty = frequency_penalty + (places[token] < 0 ? presence_penalty : 0);
    change_of(token).bias -= static_cast<float>(penalty);
  }
  for (const int64_t token : repetition_penalty != 1 ? text : Tokens())
    change_of(token).penalty = static_cast<float>(repetition_penalty);
  for (int64_t end = ngram_size; ngram_size > 0 && end <= std::ssize(text); ++end) {
    if (std::ranges::equal(text.subspan(end - ngram_size, ngram_size - 1),
                           text.last(ngram_size - 1)))
      change_of(text[end - 1]).bias = -INFINITY;
  }
  for (const int64_t token : suppressed) change_of(token).bias = -INFINITY;
  return draw;
}

Ints guess_from_text(const Ints& text, int64_t count) {
  for (const size_t length : {4, 3, 2}) {
    if (text.size() <= length) continue;
    const auto found =
        std::ranges::find_end(Tokens(text).first(text.size() - 1), Tokens(text).last(length));
    if (found.empty()) continue;
    const int64_t start = std::to_address(found.end()) - text.data();
    // A guess that runs into the end of the text goes on with itself.
    return transformed(count_up(0, count),
                       [&](int64_t i) { return text[start + i % (std::ssize(text) - start)]; });
  }
  return {};
}

}  // namespace ingot::tasks
