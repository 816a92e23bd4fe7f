#include <cstring>

#include "tasks/text/stages.h"

namespace ingot::tasks {
namespace {

std::string from_base64(std::string_view digits) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string bytes;
  uint32_t bits = 0;
  int count = 0;
  for (const char digit : digits.substr(0, digits.find('='))) {
    bits = bits << 6 | (kDigits.find(digit) & 63);
    count += 6;
    if (count < 8) continue;
    count -= 8;
    bytes += static_cast<char>(bits >> count);
  }
  return bytes;
}

/// SentencePiece's table of replacements: the size of a double-array trie, the trie, and the
/// strings at which its leaves point. A GGUF file gives its bytes as a list.
class CharacterMap {
 public:
  explicit CharacterMap(const Settings& stage) {
    const Document& given = stage["precompiled_charsmap"];
    const std::vector<char> list =
        given.is_array() ? given.get<std::vector<char>>() : std::vector<char>();
    const std::string table = given.is_string() ? from_base64(given.get<std::string>())
                                                : std::string(list.begin(), list.end());
    uint32_t size = 0;
    if (table.size() < sizeof size) return;
    std::memcpy(&size, table.data(), sizeof size);
    if (size > table.size() - sizeof size) stage.needs("a whole table", "precompiled_charsmap");
    units_.resize(size / sizeof size + 1);
    std::memcpy(units_.data(), &table[sizeof size], size);
    strings_ = table.substr(sizeof size + size);
  }

  /// A short grapheme is replaced as a whole if it can be, and else character by character.
  std::string operator()(std::string_view text) const {
    constexpr size_t kLongestWhole = 5;
    std::string result;
    for (const std::string_view grapheme : graphemes_of(text)) {
      if (const auto whole = grapheme.size() <= kLongestWhole ? find(grapheme) : std::nullopt) {
        result += *whole;
        continue;
      }
      for (const std::string_view x : characters_of(grapheme)) result += find(x).value_or(x);
    }
    expect_utf8(result, "what the tokenizer's table makes of the text");
    return result;
  }

 private:
  [[nodiscard]] uint32_t unit(size_t place) const {
    return place < units_.size() ? units_[place] : 0;
  }
  static uint32_t offset(uint32_t unit) { return unit >> 10 << ((unit & 512) >> 6); }

  /// For the shortest start of `key` that has one.
  [[nodiscard]] std::optional<std::string_view> find(std::string_view key) const {
    constexpr size_t kLongestReplacement = 64;
    size_t place = offset(unit(0));
    for (const uint8_t byte : key) {
      const uint32_t next = unit(place ^= byte);
      if (byte == 0 || (next & 0x800000FF) != byte) break;
      place ^= offset(next);
      if ((next & 256) == 0) continue;
      const size_t start = std::min<size_t>(unit(place) & 0x7FFFFFFF, strings_.size());
      const auto rest = std::string_view(strings_).substr(start, kLongestReplacement);
      return rest.substr(0, rest.find('\0'));
    }
    return std::nullopt;
  }

  std::vector<uint32_t> units_;
  std::string strings_;
};

Normalizer replacing(const Regex& pattern, const std::string& content) {
  return [=](std::string_view text) { return pattern.rewrite(text, content); };
}

Normalizer normal_form(const std::string& name) {
  return [composes = name.ends_with('C'), is_compatible = name.starts_with("NFK")](auto text) {
    return in_normal_form(text, composes, is_compatible);
  };
}

std::vector<Normalizer> as_bert(const Settings& stage) {
  std::vector<Normalizer> steps;
  if (stage.flag("clean_text", true)) {
    steps.push_back(replacing(Regex(R"((?![\t\n\r])[\p{Cc}\p{Cf}\p{Co}\x{FFFD}])"), ""));
    steps.push_back(replacing(Regex(R"(\s)"), " "));
  }
  if (stage.flag("handle_chinese_chars", true)) {
    const Regex ideograph(R"([\x{3400}-\x{4DBF}\x{4E00}-\x{9FFF}\x{F900}-\x{FAFF})"
                          R"(\x{20000}-\x{2A6DF}\x{2A700}-\x{2B81F}\x{2B920}-\x{2CEAF})"
                          R"(\x{2F800}-\x{2FA1F}])");
    steps.emplace_back(
        [=](std::string_view text) { return ideograph.rewrite(text, " ", true, " "); });
  }
  const bool lowers = stage.flag("lowercase", true);
  if (stage.flag("strip_accents", lowers)) {
    steps.push_back(normal_form("NFD"));
    steps.push_back(replacing(Regex(R"(\p{Mn})"), ""));
  }
  if (lowers) steps.emplace_back(lowercase);
  return steps;
}

std::vector<Normalizer> normalizers_of(const Settings& stage) {
  const std::string type =
      stage.choice("type",
                   {"NFC", "NFD", "NFKC", "NFKD", "BertNormalizer", "Lowercase", "Precompiled",
                    "Prepend", "Replace", "Strip", "StripAccents"},
                   kUnknownTokenizer);
  if (type == "BertNormalizer") return as_bert(stage);
  if (type == "Lowercase") return {lowercase};
  if (type == "Precompiled") return {CharacterMap(stage)};
  if (type == "Replace") return {replacing(pattern_of(stage), insertion_of(stage, "content"))};
  if (type == "StripAccents") return {replacing(Regex(R"(\p{M})"), "")};
  if (type == "Prepend") {
    return {[start = insertion_of(stage, "prepend")](std::string_view text) {
      return text.empty() ? "" : start + std::string(text);
    }};
  }
  if (type == "Strip") {
    return {[left = stage.flag("strip_left"), right = stage.flag("strip_right")](auto text) {
      if (left) text = without_leading_spaces(text);
      return std::string(right ? without_trailing_spaces(text) : text);
    }};
  }
  return {normal_form(type)};
}

}  // namespace

Normalizer make_normalizer(const Settings& settings) {
  std::vector<Normalizer> steps;
  for (const Settings& stage : stages_in(settings, "normalizers"))
    steps = concatenated(std::move(steps), normalizers_of(stage));
  return [steps](std::string_view given) {
    constexpr size_t kMostGrowth = 40;  // NFKC makes 33 bytes of one character.
    std::string text(given);
    for (const Normalizer& step : steps) {
      text = step(text);
      if (text.size() > kMostGrowth * (given.size() + 1))
        fail(Fault::File, "the tokenizer's normalizer blows the text up: check its file");
    }
    return text;
  };
}

}  // namespace ingot::tasks
