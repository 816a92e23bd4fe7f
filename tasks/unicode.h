// UTF-8, over utf8proc.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ingot::tasks {

using Spans = std::vector<std::string_view>;

/// Fails, with the place, unless `text` is UTF-8.
void expect_utf8(std::string_view text, std::string_view what);

// These take valid UTF-8.

/// The length of the character that starts with this byte.
size_t character_length(char first);
Spans characters_of(std::string_view text);
Spans graphemes_of(std::string_view text);
char32_t code_point_of(std::string_view character);
std::string to_utf8(char32_t code_point);
bool is_space(std::string_view character);
std::string lowercase(std::string_view text);
std::string uppercase(std::string_view text);
/// NFC, NFD, NFKC or NFKD.
std::string in_normal_form(std::string_view text, bool composes, bool is_compatible);

/// What is left of it without the spaces at one end.
std::string_view without_leading_spaces(std::string_view text);
std::string_view without_trailing_spaces(std::string_view text);
std::string replaced(std::string_view text, std::string_view from, std::string_view to);

/// Makes text of bytes that come in pieces. It never splits a character, and gives U+FFFD for
/// bytes that are none.
class Utf8Stream {
 public:
  std::string add(std::string_view bytes);
  /// What is still held back.
  std::string finish();

 private:
  std::string pending_;
};

}  // namespace ingot::tasks
