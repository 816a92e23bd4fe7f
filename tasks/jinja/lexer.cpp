#include "tasks/jinja/lexer.h"

#include <charconv>

#include "tasks/jinja/value.h"
#include "tasks/unicode.h"

namespace ingot::tasks::jinja {
namespace {

constexpr std::string_view kDigits = "0123456789";
constexpr std::string_view kLetters =
    "0123456789_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

}  // namespace

Lexer::Lexer(std::string_view source) {
  std::string text = replaced(replaced(source, "\r\n", "\n"), "\r", "\n");
  if (text.ends_with('\n')) text.pop_back();
  for (rest_ = text; !rest_.empty();) {
    read_output();
    if (!rest_.empty()) read_tag();
  }
  add(Lexeme::Kind::End, "the end");
  rest_ = {};
}

void Lexer::add(Lexeme::Kind kind, std::string_view text) {
  lexemes_.push_back({kind, std::string(text), line_});
}

void Lexer::skip(size_t count) {
  const std::string_view skipped = rest_.substr(0, count);
  line_ += static_cast<int>(std::ranges::count(skipped, '\n'));
  if (!skipped.empty()) is_at_line_start_ = skipped.ends_with('\n');
  rest_.remove_prefix(skipped.size());
}

/// A tag with a - takes all the spaces before it, and a statement those that indent it.
void Lexer::read_output() {
  size_t end = rest_.find('{');
  while (end < rest_.size() - 1 && !contains(std::string_view("{%#"), rest_[end + 1]))
    end = rest_.find('{', end + 1);
  if (end >= rest_.size() - 1) end = rest_.size();
  std::string_view output = rest_.substr(0, end);
  const std::string_view tag = rest_.substr(end, 3);
  const size_t line_start = output.rfind('\n') + 1;
  if (tag.ends_with('-')) {
    output = without_trailing_spaces(output);
  } else if (!tag.empty() && tag[1] != '{' && !tag.ends_with('+') &&
             (line_start > 0 || is_at_line_start_) &&
             without_leading_spaces(output.substr(line_start)).empty()) {
    output = output.substr(0, line_start);
  }
  if (!output.empty()) add(Lexeme::Kind::Output, output);
  skip(end);
}

void Lexer::read_tag() {
  const std::string_view opening = rest_.substr(0, 2);
  const bool is_comment = opening == "{#";
  const std::string closing = opening == "{{" ? "}}" : is_comment ? "#}" : "%}";
  skip(rest_.substr(2).starts_with('-') || rest_.substr(2).starts_with('+') ? 3 : 2);
  if (!is_comment) add(Lexeme::Kind::Sign, opening);
  const auto ends_here = [&] {
    return rest_.substr(rest_[0] == '-' || rest_[0] == '+' ? 1 : 0).starts_with(closing);
  };
  for (int braces = 0; rest_.empty() || braces > 0 || !ends_here();) {
    if (rest_.empty()) mistake("line {} lacks a {}", line_, closing);
    if (is_comment || is_space(rest_)) {
      skip(character_length(rest_[0]));
      continue;
    }
    braces += rest_[0] == '{' ? 1 : rest_[0] == '}' ? -1 : 0;
    read_word();
  }
  const char control = rest_[0];
  skip(control == closing[0] ? 2 : 3);
  if (!is_comment) add(Lexeme::Kind::Sign, closing);
  if (control == '-') skip(rest_.size() - without_leading_spaces(rest_).size());
  if ((control == '%' || control == '#') && rest_.starts_with('\n')) skip(1);
}

void Lexer::read_word() {
  if (rest_[0] == '"' || rest_[0] == '\'') return read_string();
  Lexeme::Kind kind = Lexeme::Kind::Name;
  size_t length = rest_.find_first_not_of(kLetters);
  if (contains(kDigits, rest_[0])) {
    kind = Lexeme::Kind::Number;
    length = rest_.find_first_not_of(kDigits);
    const bool is_index = lexemes_.back().text == ".";
    if (!is_index && length < rest_.size() - 1 && rest_[length] == '.' &&
        contains(kDigits, rest_[length + 1]))
      length = rest_.find_first_not_of(kDigits, length + 1);
  } else if (length == 0) {
    constexpr std::array<std::string_view, 6> kPairs{"==", "!=", "<=", ">=", "//", "**"};
    kind = Lexeme::Kind::Sign;
    length = contains(kPairs, rest_.substr(0, 2)) ? 2 : character_length(rest_[0]);
  }
  add(kind, rest_.substr(0, length));
  skip(length);
}

void Lexer::read_string() {
  constexpr std::string_view kNames = "abfnrtv\\'\"";
  constexpr std::string_view kNamed = "\a\b\f\n\r\t\v\\'\"";
  std::string text;
  size_t at = 1;
  for (; at < rest_.size() && rest_[at] != rest_[0]; ++at) {
    const char name = rest_[at] == '\\' && at + 1 < rest_.size() ? rest_[at + 1] : '\0';
    const std::string_view digits = rest_.substr(std::min(at + 2, rest_.size()), name == 'x'   ? 2
                                                                                 : name == 'u' ? 4
                                                                                 : name == 'U' ? 8
                                                                                               : 0);
    uint32_t code_point = 0;
    if (!digits.empty()) {
      const char* end = std::to_address(digits.end());
      if (std::from_chars(std::to_address(digits.begin()), end, code_point, 16).ptr != end)
        mistake("line {} has a malformed escape", line_);
      text += to_utf8(code_point);
      at += 1 + digits.size();
    } else if (contains(kNames, name) || name == '\n') {
      if (name != '\n') text += kNamed[kNames.find(name)];
      ++at;
    } else {
      text += rest_[at];
    }
  }
  if (at >= rest_.size()) mistake("a string on line {} does not end", line_);
  add(Lexeme::Kind::String, text);
  skip(at + 1);
}

const Lexeme& Lexer::peek(size_t ahead) const {
  return lexemes_[std::min(next_ + ahead, lexemes_.size() - 1)];
}

Lexeme Lexer::take() {
  if (peek().kind == Lexeme::Kind::End) complain("more");
  return lexemes_[next_++];
}

bool Lexer::sees(std::string_view word, size_t ahead) const {
  const Lexeme& next = peek(ahead);
  return (next.kind == Lexeme::Kind::Name || next.kind == Lexeme::Kind::Sign) && next.text == word;
}

bool Lexer::accept(std::string_view word) {
  const bool is_there = sees(word);
  if (is_there) ++next_;
  return is_there;
}

void Lexer::expect(std::string_view word) {
  if (!accept(word)) complain(word);
}

std::string Lexer::take_name() {
  constexpr size_t kLongestName = 200;
  if (peek().kind != Lexeme::Kind::Name || peek().text.size() > kLongestName) complain("a name");
  return take().text;
}

void Lexer::complain(std::string_view what) const {
  mistake("line {} needs {} where it has '{:.40}'", peek().line, what, peek().text);
}

}  // namespace ingot::tasks::jinja
