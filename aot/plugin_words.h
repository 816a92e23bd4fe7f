// Reads one of a plugin's pragmas from left to right.
#pragma once

#include "ir/sym.h"

namespace ingot::aot {

class PluginWords {
 public:
  using Variables = std::map<std::string, ir::Sym>;

  /// It must outlive this.
  explicit PluginWords(std::string_view line);

  /// Moves past this word or sign, if it comes next.
  bool take(std::string_view word);
  void expect(std::string_view word);
  void expect_end() const;
  [[nodiscard]] std::string rest() const { return std::string(rest_); }

  /// A name, or a whole number.
  std::string word();
  std::string name();
  double real();
  /// Of whole numbers and variables, with + - * / % and brackets. Division rounds down.
  ir::Sym formula(const Variables& variables) { return sum(variables, 0); }
  /// In square brackets, with commas between them.
  void for_each_item(const std::function<void()>& read);

  static bool is_letter(char letter);
  static std::optional<int64_t> number_in(std::string_view word);

 private:
  void skip(size_t count);
  [[noreturn]] void miss(std::string_view wanted) const;
  ir::Sym sum(const Variables& variables, int depth);
  ir::Sym term(const Variables& variables, int depth);
  ir::Sym factor(const Variables& variables, int depth);

  std::string_view rest_;
};

}  // namespace ingot::aot
