#include "api/options.h"

#include <charconv>

#include "support/error.h"

namespace ingot::api {
namespace {

/// Negative if it is not one.
int64_t whole_number(std::string_view digits) {
  int64_t value = -1;
  const char* end = std::to_address(digits.end());
  return std::from_chars(std::to_address(digits.begin()), end, value).ptr == end ? value : -1;
}

}  // namespace

OptionList::OptionList(const ingot_option* options, std::initializer_list<std::string_view> known) {
  for (; options != nullptr && options->key != nullptr; ++options) {
    check(contains(known, options->key), "unknown option '{}'; this call takes: {}", options->key,
          join(known));
    check(options->value != nullptr, "the option '{}' has no value", options->key);
    values_[options->key].emplace_back(options->value);
  }
}

std::vector<std::string> OptionList::all(const std::string& key) const {
  return values_.contains(key) ? values_.at(key) : std::vector<std::string>();
}

std::optional<std::string> OptionList::string(const std::string& key) const {
  return values_.contains(key) ? std::optional(values_.at(key).back()) : std::nullopt;
}

bool OptionList::flag(const std::string& key, bool otherwise) const {
  const std::string value = string(key).value_or(otherwise ? "true" : "false");
  check(value == "true" || value == "false", "the option '{}' is true or false, not '{}'", key,
        value);
  return value == "true";
}

int OptionList::count(const std::string& key, int otherwise) const {
  constexpr int64_t kMost = 4096;
  const std::optional<std::string> given = string(key);
  if (!given) return otherwise;
  const int64_t value = whole_number(*given);
  check(value > 0 && value <= kMost, "the option '{}' is a number from 1 to {}, not '{}'", key,
        kMost, *given);
  return static_cast<int>(value);
}

double OptionList::real(const std::string& key, double otherwise) const {
  const std::optional<std::string> given = string(key);
  if (!given) return otherwise;
  double value = 0;
  const char* end = given->data() + given->size();
  const auto [stop, error] = std::from_chars(given->data(), end, value);
  check(error == std::errc() && stop == end && value >= 0,
        "the option '{}' must be a number from 0 up, not '{}'", key, *given);
  return value;
}

std::map<std::string, Ints> OptionList::shapes() const {
  std::map<std::string, Ints> shapes;
  for (const std::string& given : all("shape")) {
    constexpr std::string_view kComplaint = "the shape '{}' must have the form NAME=1x3x224x224";
    const size_t equals = given.rfind('=');
    check(equals != std::string::npos && !given.ends_with('x'), kComplaint, given);
    Ints& shape = shapes[given.substr(0, equals)] = {};
    for (size_t start = equals + 1; start < given.size();) {
      const size_t end = std::min(given.find('x', start), given.size());
      check(
          shape.emplace_back(whole_number(std::string_view(given).substr(start, end - start))) >= 0,
          kComplaint, given);
      start = end + 1;
    }
  }
  return shapes;
}

}  // namespace ingot::api
