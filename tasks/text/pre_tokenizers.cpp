// What cuts a text into words, within which tokens are found.
#include <array>

#include "tasks/text/stages.h"

namespace ingot::tasks {
namespace {

constexpr std::string_view kPunctuation = R"([!-/:-@\[-`{-~\p{P}])";

/// Printable bytes stand for themselves, and the others for the characters from U+0100 on.
constexpr auto kPrintables = [] {
  std::array<char32_t, 256> table{};
  for (char32_t byte = 0, spare = 256; byte < 256; ++byte)
    table[byte] = (byte > ' ' && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD) ? byte : spare++;
  return table;
}();

/// What becomes of a match.
enum class Delimiter : uint8_t {
  Removed,
  Isolated,
  MergedWithPrevious,
  MergedWithNext,
  Contiguous
};

Delimiter delimiter_of(const Settings& stage) {
  const std::vector<Document> names{"Removed", "Isolated", "MergedWithPrevious", "MergedWithNext",
                                    "Contiguous"};
  const Document name = stage.has("behavior") ? stage.choice("behavior", names) : names[1];
  return static_cast<Delimiter>(std::ranges::find(names, name) - names.begin());
}

PreTokenizer splitting(const Regex& pattern, Delimiter delimiter, bool is_inverted = false) {
  return [=](const Word& word) {
    Words words;
    std::optional<bool> followed_match;
    const auto add = [&](std::string_view part, bool is_match) {
      if (part.empty()) return;
      using enum Delimiter;
      const bool joins = (delimiter == MergedWithPrevious && is_match && followed_match == false) ||
                         (delimiter == MergedWithNext && !is_match && followed_match == true) ||
                         (delimiter == Contiguous && followed_match == is_match);
      if (joins) {
        words.back().text += part;
      } else if (delimiter != Removed || !is_match) {
        words.push_back({std::string(part), word.is_first && !followed_match});
      }
      followed_match = is_match;
    };
    const std::string_view text = word.text;
    auto rest = text.begin();
    for (const std::string_view match : pattern.find_all(text)) {
      add({rest, match.begin()}, is_inverted);
      add(match, !is_inverted);
      rest = match.end();
    }
    add({rest, text.end()}, is_inverted);
    return words;
  };
}

PreTokenizer changing(const std::function<void(Word&)>& change) {
  return [=](Word word) {
    change(word);
    return Words{std::move(word)};
  };
}

std::vector<PreTokenizer> as_bytes(const Settings& stage) {
  std::vector<PreTokenizer> steps;
  if (stage.flag("add_prefix_space", true)) {
    steps.push_back(changing([](Word& word) {
      if (!word.text.starts_with(' ')) word.text.insert(0, " ");
    }));
  }
  if (stage.flag("use_regex", true)) {
    const Regex word(R"('(?:[stmd]|re|ve|ll)| ?(?:\p{L}+|\p{N}+|[^\s\p{L}\p{N}]+)|\s+(?!\S)|\s+)");
    steps.push_back(splitting(word, Delimiter::Isolated));
  }
  steps.push_back(changing([](Word& word) { word.text = as_printable(word.text); }));
  return steps;
}

std::vector<PreTokenizer> with_metaspace(const Settings& stage) {
  const std::string mark = insertion_of(stage, "replacement");
  const std::string scheme =
      stage.text("prepend_scheme", stage.flag("add_prefix_space", true) ? "always" : "never");
  std::vector<PreTokenizer> steps{changing([=](Word& word) {
    word.text = replaced(word.text, " ", mark);
    const bool prepends = scheme == "always" || (scheme == "first" && word.is_first);
    if (prepends && !word.text.starts_with(mark)) word.text.insert(0, mark);
  })};
  if (stage.flag("split", true))
    steps.push_back(splitting(Regex::literal(mark), Delimiter::MergedWithNext));
  return steps;
}

std::vector<PreTokenizer> pre_tokenizers_of(const Settings& stage) {
  using enum Delimiter;
  const std::string type = stage.choice("type",
                                        {"ByteLevel", "BertPreTokenizer", "Digits", "Metaspace",
                                         "Punctuation", "Split", "Whitespace", "WhitespaceSplit"},
                                        kUnknownTokenizer);
  if (type == "ByteLevel") return as_bytes(stage);
  if (type == "Metaspace") return with_metaspace(stage);
  if (type == "Split")
    return {splitting(pattern_of(stage), delimiter_of(stage), stage.flag("invert"))};
  if (type == "Punctuation") return {splitting(Regex(kPunctuation), delimiter_of(stage))};
  if (type == "Digits")
    return {splitting(Regex(R"(\p{N})"), stage.flag("individual_digits") ? Isolated : Contiguous)};
  if (type == "Whitespace") {
    constexpr std::string_view kLetters = R"(\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\p{Join_Control})";
    return {splitting(Regex(fmt::format(R"([{0}]+|[^{0}\s]+)", kLetters)), Removed, true)};
  }
  const PreTokenizer at_spaces = splitting(Regex(R"(\s)"), Removed);
  if (type == "WhitespaceSplit") return {at_spaces};
  return {at_spaces, splitting(Regex(kPunctuation), Isolated)};
}

}  // namespace

std::string as_printable(std::string_view bytes) {
  std::string text;
  for (const uint8_t byte : bytes) text += to_utf8(kPrintables[byte]);
  return text;
}

std::string from_printable(std::string_view token) {
  std::string bytes;
  for (const std::string_view character : characters_of(token)) {
    const auto found = std::ranges::find(kPrintables, code_point_of(character));
    if (found == kPrintables.end()) return std::string(token);
    bytes += static_cast<char>(found - kPrintables.begin());
  }
  return bytes;
}

PreTokenizer make_pre_tokenizer(const Settings& settings) {
  std::vector<PreTokenizer> steps;
  int growing = 0;
  for (const Settings& stage : stages_in(settings, "pretokenizers")) {
    steps = concatenated(std::move(steps), pre_tokenizers_of(stage));
    if ((stage["type"] == "ByteLevel" || stage["type"] == "Metaspace") && ++growing > 2)
      settings.needs("at most two stages that lengthen the text", "pretokenizers");
  }
  return [steps](Word whole) {
    Words words{std::move(whole)};
    for (const PreTokenizer& step : steps) {
      Words finer;
      for (Word& word : words) std::ranges::move(step(std::move(word)), std::back_inserter(finer));
      words = std::move(finer);
    }
    return words;
  };
}

}  // namespace ingot::tasks
