#include "support/format.h"

#include <fmt/args.h>
#include <fmt/format.h>

namespace ingot::detail {

std::string format(std::string_view pattern, std::initializer_list<FormatArgument> arguments) {
  fmt::dynamic_format_arg_store<fmt::format_context> store;
  for (const FormatArgument& argument : arguments) {
    std::visit([&](const auto& value) { store.push_back(value); }, argument);
  }
  return fmt::vformat(pattern, store);
}

}  // namespace ingot::detail

std::vector<std::string> ingot::split(std::string_view whole, char separator) {
  std::vector<std::string> parts(whole.empty() ? 0 : 1);
  for (const char letter : whole) {
    if (letter == separator) {
      parts.emplace_back();
    } else {
      parts.back() += letter;
    }
  }
  return parts;
}
