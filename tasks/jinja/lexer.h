// A template as lexemes, with its spaces trimmed as `transformers` has Jinja do it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace ingot::tasks::jinja {

struct Lexeme {
  enum class Kind : uint8_t { Output, Name, String, Number, Sign, End };

  Kind kind;
  std::string text;  ///< {{, }}, {% and %} are signs.
  int line;
};

/// Reads them in order.
class Lexer {
 public:
  explicit Lexer(std::string_view source);

  [[nodiscard]] const Lexeme& peek(size_t ahead = 0) const;
  Lexeme take();
  /// Whether that lexeme is this sign or this name.
  [[nodiscard]] bool sees(std::string_view word, size_t ahead = 0) const;
  bool accept(std::string_view word);
  void expect(std::string_view word);
  std::string take_name();
  [[noreturn]] void complain(std::string_view what) const;

 private:
  void add(Lexeme::Kind kind, std::string_view text);
  void skip(size_t count);
  void read_output();
  void read_tag();
  void read_word();
  void read_string();

  std::string_view rest_;
  int line_ = 1;
  bool is_at_line_start_ = true;
  std::vector<Lexeme> lexemes_;
  size_t next_ = 0;
};

}  // namespace ingot::tasks::jinja
