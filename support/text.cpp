#include "support/text.h"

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
