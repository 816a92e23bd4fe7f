// A piece of a trace's JSON, which knows the line that it came from.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "support/basics.h"

namespace ingot::replay {

/// Each accessor fails, naming the file and the line, if the piece is not what it is taken for.
class Field {
 public:
  /// Of one JSON object.
  static Field parse(std::string_view line, const std::string& file, int64_t line_number);

  [[nodiscard]] bool has(std::string_view key) const;
  Field operator[](std::string_view key) const;

  [[nodiscard]] bool is_null() const;
  [[nodiscard]] bool is_list() const;
  [[nodiscard]] bool is_number() const;
  [[nodiscard]] int64_t integer() const;
  [[nodiscard]] double real() const;
  [[nodiscard]] std::string string() const;
  [[nodiscard]] std::vector<Field> items() const;
  [[nodiscard]] Ints integers() const;

  /// These take a key that is absent for false, or for empty.
  [[nodiscard]] bool flag(std::string_view key) const;
  [[nodiscard]] std::string string(std::string_view key) const;
  [[nodiscard]] std::vector<Field> items(std::string_view key) const;
  [[nodiscard]] Ints integers(std::string_view key) const;

  /// As it stands in the file.
  [[nodiscard]] const std::string& whole_line() const;
  [[nodiscard]] int64_t line_number() const;
  [[noreturn]] void refuse(std::string_view reason) const;

 private:
  struct Line;

  Field(std::shared_ptr<const Line> line, const nlohmann::json* value, std::string_view key)
      : line_(std::move(line)), value_(value), key_(key) {}
  void expect(bool holds, std::string_view kind) const;

  std::shared_ptr<const Line> line_;
  const nlohmann::json* value_;
  std::string_view key_;  ///< The nearest one.
};

}  // namespace ingot::replay
