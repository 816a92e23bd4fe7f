#include "capture_replay/replay/field.h"

#include <bit>
#include <charconv>
#include <cmath>

#include "support/error.h"

namespace ingot::replay {

struct Field::Line {
  std::string file;
  int64_t number;
  std::string text;
  nlohmann::json value;
};

Field Field::parse(std::string_view line, const std::string& file, int64_t line_number) {
  const auto parsed = std::make_shared<Line>(file, line_number, std::string(line),
                                             nlohmann::json::parse(line, nullptr, false));
  Field field(parsed, &parsed->value, {});
  if (!parsed->value.is_object()) field.refuse("it is not a JSON object");
  return field;
}

bool Field::has(std::string_view key) const { return value_->contains(key); }

Field Field::operator[](std::string_view key) const {
  expect(value_->is_object(), "an object");
  const auto found = value_->find(key);
  if (found == value_->end()) refuse(fmt::format("'{}' is missing", key));
  return {line_, &*found, found.key()};
}

bool Field::is_null() const { return value_->is_null(); }
bool Field::is_list() const { return value_->is_array(); }
bool Field::is_number() const { return value_->is_number(); }

int64_t Field::integer() const {
  expect(value_->is_number_integer(), "a whole number");
  return value_->get<int64_t>();
}

double Field::real() const {
  if (has("bits")) return std::bit_cast<double>((*this)["bits"].integer());
  if (*value_ == "inf") return HUGE_VAL;
  if (*value_ == "-inf") return -HUGE_VAL;
  expect(is_number(), "a number");
  return value_->get<double>();
}

std::string Field::string() const {
  if (!has("hex")) {
    expect(value_->is_string(), "a string");
    return value_->get<std::string>();
  }
  const std::string digits = (*this)["hex"].string();
  expect(digits.size() % 2 == 0, "pairs of hexadecimal digits");
  std::string bytes;
  for (const char* pair = digits.data(); pair != digits.data() + digits.size(); pair += 2) {
    uint8_t byte = 0;
    expect(std::from_chars(pair, pair + 2, byte, 16).ptr == pair + 2,
           "pairs of hexadecimal digits");
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

std::vector<Field> Field::items() const {
  expect(is_list(), "a list");
  return transformed(*value_,
                     [&](const nlohmann::json& item) { return Field(line_, &item, key_); });
}

Ints Field::integers() const {
  return transformed(items(), [](const Field& item) { return item.integer(); });
}

bool Field::flag(std::string_view key) const {
  if (!has(key)) return false;
  const Field field = (*this)[key];
  field.expect(field.value_->is_boolean(), "true or false");
  return field.value_->get<bool>();
}

std::string Field::string(std::string_view key) const {
  return has(key) && !(*this)[key].is_null() ? (*this)[key].string() : "";
}

std::vector<Field> Field::items(std::string_view key) const {
  return has(key) ? (*this)[key].items() : std::vector<Field>();
}

Ints Field::integers(std::string_view key) const {
  return has(key) ? (*this)[key].integers() : Ints();
}

const std::string& Field::whole_line() const { return line_->text; }
int64_t Field::line_number() const { return line_->number; }

void Field::refuse(std::string_view reason) const {
  fail(Fault::File, "cannot use line {} of '{}': {}", line_->number, line_->file, reason);
}

void Field::expect(bool holds, std::string_view kind) const {
  if (!holds) refuse(fmt::format("'{}' must hold {}", key_, kind));
}

}  // namespace ingot::replay
