#include "support/options.h"

#include <charconv>

#include "support/error.h"

namespace ingot {

std::vector<std::string_view> runtime_keys(const std::vector<std::string_view>& others) {
  return concatenated(
      {"cache", "cache_limit", "compile_threads", "device", "fp16_sums", "longest_kernel_ms",
       "nccl_id", "priority", "rank", "rank_timeout", "ranks", "round_activations", "shared_memory",
       "shipped_cache", "sms", "split", "target", "tf32", "threads"},
      others);
}

std::string keys_of(const ingot_option* options) {
  std::vector<std::string_view> keys;
  for (; options != nullptr && options->key != nullptr; ++options) keys.emplace_back(options->key);
  return join(keys, " ");
}

int64_t whole_number(std::string_view digits) {
  int64_t value = -1;
  const char* end = std::to_address(digits.end());
  return std::from_chars(std::to_address(digits.begin()), end, value).ptr == end ? value : -1;
}

std::optional<Ints> parse_shape(std::string_view given) {
  if (given.empty()) return Ints();
  const Ints shape = transformed(split(given, 'x'), whole_number);
  return std::ranges::min(shape) >= 0 ? std::optional(shape) : std::nullopt;
}

OptionList::OptionList(const ingot_option* options, const std::vector<std::string_view>& known) {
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

int OptionList::place(const std::string& key, int last) const {
  const std::string given = string(key).value_or("0");
  const int64_t value = whole_number(given);
  check(value >= 0 && value <= last, "the option '{}' is a number from 0 to {}, not '{}'", key,
        last, given);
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

int64_t OptionList::bytes(const std::string& key, int64_t otherwise,
                          std::optional<int64_t> whole) const {
  const std::optional<std::string> given = string(key);
  if (!given) return otherwise;
  const size_t end = std::min(given->find_first_not_of("0123456789"), given->size());
  const int64_t number = whole_number(given->substr(0, end));
  const std::string unit = given->substr(end);
  if (whole && unit == "%" && number >= 0 && number <= 100)
    return number == 100 ? INT64_MAX : *whole * number / 100;
  const std::map<std::string, int> shifts{{"", 0}, {"K", 10}, {"M", 20}, {"G", 30}};
  check(number >= 0 && shifts.contains(unit) && number <= INT64_MAX >> shifts.at(unit),
        "the option '{}' is a size such as 4096, 48K, 512M or 2G{}, not '{}'", key,
        whole ? ", or a share such as 25%" : "", *given);
  return number << shifts.at(unit);
}

std::map<std::string, Ints> OptionList::shapes() const {
  std::map<std::string, Ints> shapes;
  for (const std::string& given : all("shape")) {
    const size_t equals = given.rfind('=');
    const std::optional<Ints> shape = parse_shape(std::string_view(given).substr(equals + 1));
    if (equals == std::string::npos || !shape)
      fail(Fault::Argument, "the shape '{}' must have the form NAME=1x3x224x224", given);
    shapes[given.substr(0, equals)] = *shape;
  }
  return shapes;
}

}  // namespace ingot
