#include "tasks/unicode.h"

#include <utf8proc.h>

#include <cstdlib>
#include <memory>
#include <utility>

#include "support/error.h"

namespace ingot::tasks {
namespace {

constexpr std::string_view kReplacement = "\xEF\xBF\xBD";

const utf8proc_uint8_t* units_of(std::string_view text) {
  return reinterpret_cast<const utf8proc_uint8_t*>(text.data());
}

/// Of the first character. Negative if it is not valid.
int64_t valid_length(std::string_view text) {
  utf8proc_int32_t ignored = 0;
  return utf8proc_iterate(units_of(text), std::ssize(text), &ignored);
}

/// Whether more bytes could make a character of these. Only the second byte has a narrower range.
bool starts_character(std::string_view bytes) {
  const auto is_completed_by = [&](char filler) {
    return valid_length(std::string(bytes) + std::string(3, filler)) > std::ssize(bytes);
  };
  return is_completed_by('\x80') || is_completed_by('\xBF');
}

}  // namespace

void expect_utf8(std::string_view text, std::string_view what) {
  for (size_t at = 0; at < text.size();) {
    const int64_t length = valid_length(text.substr(at));
    check(length > 0, "{} is not UTF-8 at its byte {}: convert it to that", what, at);
    at += length;
  }
}

size_t character_length(char first) {
  return std::max<size_t>(utf8proc_utf8class[static_cast<uint8_t>(first)], 1);
}

Spans characters_of(std::string_view text) {
  Spans characters;
  for (size_t at = 0; at < text.size(); at += characters.back().size())
    characters.push_back(text.substr(at, character_length(text[at])));
  return characters;
}

Spans graphemes_of(std::string_view text) {
  Spans graphemes;
  utf8proc_int32_t state = 0;
  char32_t before = 0;
  for (const std::string_view character : characters_of(text)) {
    const char32_t next = code_point_of(character);
    if (graphemes.empty() || utf8proc_grapheme_break_stateful(before, next, &state)) {
      graphemes.push_back(character);
    } else {
      graphemes.back() = {graphemes.back().begin(), character.end()};
    }
    before = next;
  }
  return graphemes;
}

char32_t code_point_of(std::string_view character) {
  utf8proc_int32_t code_point = 0;
  utf8proc_iterate(units_of(character), std::ssize(character), &code_point);
  return code_point < 0 ? U'\uFFFD' : code_point;
}

std::string to_utf8(char32_t code_point) {
  if (!utf8proc_codepoint_valid(code_point)) return std::string(kReplacement);
  utf8proc_uint8_t units[4];
  return {units, units + utf8proc_encode_char(code_point, units)};
}

bool is_space(std::string_view character) {
  const char32_t x = code_point_of(character);
  const utf8proc_category_t category = utf8proc_category(x);
  return (x >= '\t' && x <= '\r') || x == 0x85 ||
         (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP);
}

std::string lowercase(std::string_view text) {
  std::string result;
  for (const std::string_view x : characters_of(text))
    result += x == "İ" ? "i\u0307" : to_utf8(utf8proc_tolower(code_point_of(x)));
  return result;
}

std::string uppercase(std::string_view text) {
  std::string result;
  for (const std::string_view x : characters_of(text))
    result += x == "ß" ? "SS" : to_utf8(utf8proc_toupper(code_point_of(x)));
  return result;
}

std::string in_normal_form(std::string_view text, bool composes, bool is_compatible) {
  const int options = UTF8PROC_STABLE | (composes ? UTF8PROC_COMPOSE : UTF8PROC_DECOMPOSE) |
                      (is_compatible ? UTF8PROC_COMPAT : 0);
  utf8proc_uint8_t* made = nullptr;
  const auto length = utf8proc_map(units_of(text), std::ssize(text), &made,
                                   static_cast<utf8proc_option_t>(options));
  const std::unique_ptr<void, void (*)(void*)> owner(made, std::free);
  check(length >= 0, "cannot normalize the text: {}", utf8proc_errmsg(length));
  return {made, made + length};
}

std::string_view without_leading_spaces(std::string_view text) {
  while (!text.empty() && is_space(text)) text.remove_prefix(character_length(text[0]));
  return text;
}

std::string_view without_trailing_spaces(std::string_view text) {
  while (!text.empty()) {
    size_t last = text.size() - 1;
    while (last > 0 && (text[last] & 0xC0) == 0x80) --last;
    if (!is_space(text.substr(last))) break;
    text = text.substr(0, last);
  }
  return text;
}

std::string replaced(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (size_t at = 0; !from.empty() && (at = text.find(from)) != std::string::npos;
       text.remove_prefix(at + from.size())) {
    result.append(text.substr(0, at)).append(to);
  }
  return result.append(text);
}

std::string Utf8Stream::add(std::string_view bytes) {
  std::string text;
  for (const char byte : bytes) {
    const std::string longer = pending_ + byte;
    if (valid_length(longer) < 0 && !starts_character(longer)) text += finish();
    pending_ += byte;
    if (valid_length(pending_) > 0) {
      text += std::exchange(pending_, {});
    } else if (!starts_character(pending_)) {
      text += finish();
    }
  }
  return text;
}

std::string Utf8Stream::finish() {
  return std::string(std::exchange(pending_, {}).empty() ? "" : kReplacement);
}

}  // namespace ingot::tasks
