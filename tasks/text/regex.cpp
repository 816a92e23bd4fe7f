#include "tasks/text/regex.h"

#include <pcre2.h>

#include <array>
#include <chrono>

#include "support/error.h"

namespace ingot::tasks {
namespace {

/// PCRE2's own \s takes in U+180E, which is no longer a space.
std::string with_unicode_spaces(std::string_view pattern) {
  std::string result;
  for (size_t i = 0; i < pattern.size(); ++i) {
    const std::string_view next = pattern.substr(i, pattern[i] == '\\' ? 2 : 1);
    result += next == R"(\s)"   ? R"(\p{White_Space})"
              : next == R"(\S)" ? R"(\P{White_Space})"
                                : next;
    i += next.size() - 1;
  }
  return result;
}

std::string message_of(int error) {
  std::array<PCRE2_UCHAR, 128> text{};
  const int length = pcre2_get_error_message(error, text.data(), text.size());
  return {text.begin(), text.begin() + std::max(length, 0)};
}

}  // namespace

Regex::Regex(std::string_view pattern) {
  const std::string source = with_unicode_spaces(pattern);
  int error = 0;
  size_t place = 0;
  pcre2_code* code = pcre2_compile(
      reinterpret_cast<PCRE2_SPTR>(source.data()), source.size(),
      PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C, &error, &place, nullptr);
  if (code == nullptr)
    fail(Fault::File, "the pattern '{:.200}' is not valid: {}", pattern, message_of(error));
  code_ = std::shared_ptr<pcre2_code>(code, pcre2_code_free);
  pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);  // Where it cannot, patterns are interpreted.
}

Regex Regex::literal(std::string_view text) {
  std::string pattern;
  for (const std::string_view x : characters_of(text))
    pattern += fmt::format("\\x{{{:x}}}", uint32_t{code_point_of(x)});
  return Regex(pattern);
}

Spans Regex::find_all(std::string_view text) const {
  using Clock = std::chrono::steady_clock;
  const auto deadline =
      Clock::now() + std::chrono::seconds(2) + std::chrono::microseconds(2 * text.size());
  const std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)> match(
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  if (!match) throw std::bad_alloc();
  const size_t* ends = pcre2_get_ovector_pointer(match.get());
  Spans found;
  for (size_t at = 0; at < text.size(); at = ends[1]) {
    const int result = pcre2_match(static_cast<const pcre2_code*>(code_.get()),
                                   reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(), at,
                                   PCRE2_NO_UTF_CHECK | PCRE2_NOTEMPTY, match.get(), nullptr);
    if (result == PCRE2_ERROR_NOMATCH) break;
    if (result < 0 || Clock::now() > deadline || ends[0] < at || ends[1] <= ends[0]) {
      fail(Fault::File,
           "a pattern of the tokenizer takes too long on this text ({}): check its file",
           result < 0 ? message_of(result) : "it was given up");
    }
    found.push_back(text.substr(ends[0], ends[1] - ends[0]));
  }
  return found;
}

std::string Regex::rewrite(std::string_view text, std::string_view before, bool keeps_match,
                           std::string_view after) const {
  std::string result;
  auto rest = text.begin();
  for (const std::string_view match : find_all(text)) {
    result.append(rest, match.begin())
        .append(before)
        .append(keeps_match ? match : "")
        .append(after);
    rest = match.end();
  }
  return result.append(rest, text.end());
}

}  // namespace ingot::tasks
