// Reading the key and value options of the C ABI.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "ingot/ingot.h"
#include "support/basics.h"

namespace ingot {

class OptionList {
 public:
  /// Fails for a key that is not `known`.
  OptionList(const ingot_option* options, const std::vector<std::string_view>& known);

  [[nodiscard]] std::vector<std::string> all(const std::string& key) const;
  /// The last that was given.
  [[nodiscard]] std::optional<std::string> string(const std::string& key) const;
  [[nodiscard]] bool flag(const std::string& key, bool otherwise) const;
  /// A positive one.
  [[nodiscard]] int count(const std::string& key, int otherwise) const;
  /// One from zero to `last`, and zero if it is not given.
  [[nodiscard]] int place(const std::string& key, int last) const;
  /// One that is not negative.
  [[nodiscard]] double real(const std::string& key, double otherwise) const;
  /// Such as 4096, 48K, 512M or 2G, in powers of two. Given a `whole`, 25% will do too.
  [[nodiscard]] int64_t bytes(const std::string& key, int64_t otherwise,
                              std::optional<int64_t> whole = {}) const;
  /// The "shape" options, each NAME=1x3x224x224.
  [[nodiscard]] std::map<std::string, Ints> shapes() const;

 private:
  std::map<std::string, std::vector<std::string>> values_;
};

/// Those that a runtime takes, and these others.
std::vector<std::string_view> runtime_keys(const std::vector<std::string_view>& others = {});
/// With spaces between them.
std::string keys_of(const ingot_option* options);
/// Negative if it is not one.
int64_t whole_number(std::string_view digits);
/// Nothing unless it has the form 1x3x224x224.
std::optional<Ints> parse_shape(std::string_view given);

}  // namespace ingot
