// Reading the key and value options of the C ABI.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "ingot/ingot.h"
#include "support/basics.h"

namespace ingot::api {

class OptionList {
 public:
  /// Fails for a key that is not `known`.
  OptionList(const ingot_option* options, std::initializer_list<std::string_view> known);

  [[nodiscard]] std::vector<std::string> all(const std::string& key) const;
  /// The last that was given.
  [[nodiscard]] std::optional<std::string> string(const std::string& key) const;
  [[nodiscard]] bool flag(const std::string& key, bool otherwise) const;
  /// A positive one.
  [[nodiscard]] int count(const std::string& key, int otherwise) const;
  /// One that is not negative.
  [[nodiscard]] double real(const std::string& key, double otherwise) const;
  /// The "shape" options, each NAME=1x3x224x224.
  [[nodiscard]] std::map<std::string, Ints> shapes() const;

 private:
  std::map<std::string, std::vector<std::string>> values_;
};

}  // namespace ingot::api
