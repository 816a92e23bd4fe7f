#include "aot/plugin_words.h"

#include <charconv>

#include "support/error.h"

namespace ingot::aot {
namespace {

using ir::Sym;

constexpr std::string_view kSpaces = " \t\r";

}  // namespace

PluginWords::PluginWords(std::string_view line) : rest_(line.substr(0, line.find("//"))) {
  rest_ = rest_.substr(0, rest_.find_last_not_of(kSpaces) + 1);
  skip(0);
}

bool PluginWords::is_letter(char letter) {
  return letter == '_' || (letter >= '0' && letter <= '9') || (letter >= 'a' && letter <= 'z') ||
         (letter >= 'A' && letter <= 'Z');
}

std::optional<int64_t> PluginWords::number_in(std::string_view word) {
  int64_t number = 0;
  const char* end = std::to_address(word.end());
  const auto [stop, error] = std::from_chars(std::to_address(word.begin()), end, number);
  return error == std::errc() && stop == end ? std::optional(number) : std::nullopt;
}

void PluginWords::skip(size_t count) {
  rest_.remove_prefix(std::min(rest_.find_first_not_of(kSpaces, count), rest_.size()));
}

void PluginWords::miss(std::string_view wanted) const {
  fail(Fault::Argument, "expected {} {}", wanted,
       rest_.empty() ? "at its end" : fmt::format("before '{}'", rest_));
}

bool PluginWords::take(std::string_view word) {
  if (!rest_.starts_with(word)) return false;
  if (is_letter(word.back()) && rest_.size() > word.size() && is_letter(rest_[word.size()]))
    return false;
  skip(word.size());
  return true;
}

void PluginWords::expect(std::string_view word) {
  if (!take(word)) miss(fmt::format("'{}'", word));
}

void PluginWords::expect_end() const {
  if (!rest_.empty()) miss("the end of the line");
}

std::string PluginWords::word() {
  std::string result(rest_.begin(), std::ranges::find_if_not(rest_, is_letter));
  if (result.empty()) miss("a name or a number");
  skip(result.size());
  return result;
}

std::string PluginWords::name() {
  if (rest_.empty() || number_in(rest_.substr(0, 1))) miss("a name");
  return word();
}

double PluginWords::real() {
  double number = 0;
  const char* start = std::to_address(rest_.begin());
  const auto [stop, error] = std::from_chars(start, std::to_address(rest_.end()), number);
  if (error != std::errc()) miss("a number");
  skip(stop - start);
  return number;
}

void PluginWords::for_each_item(const std::function<void()>& read) {
  expect("[");
  if (take("]")) return;
  do {
    read();
  } while (take(","));
  expect("]");
}

Sym PluginWords::sum(const Variables& variables, int depth) {
  for (Sym total = term(variables, depth);;) {
    if (take("+")) {
      total = total + term(variables, depth);
    } else if (take("-")) {
      total = total - term(variables, depth);
    } else {
      return total;
    }
  }
}

Sym PluginWords::term(const Variables& variables, int depth) {
  for (Sym total = factor(variables, depth);;) {
    if (take("*")) {
      total = total * factor(variables, depth);
    } else if (take("/")) {
      total = total / factor(variables, depth);
    } else if (take("%")) {
      total = total % factor(variables, depth);
    } else {
      return total;
    }
  }
}

Sym PluginWords::factor(const Variables& variables, int depth) {
  constexpr int kDeepest = 32;
  check(depth < kDeepest, "the formula is nested too deeply");
  if (take("-")) return -factor(variables, depth + 1);
  if (take("(")) {
    Sym inner = sum(variables, depth + 1);
    expect(")");
    return inner;
  }
  const std::string next = word();
  if (const std::optional<int64_t> number = number_in(next)) return *number;
  check(variables.contains(next), "'{}' is no dimension or int attribute from a line before", next);
  return variables.at(next);
}

}  // namespace ingot::aot
