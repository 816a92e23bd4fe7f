// trtexec's flags, parsed. docs/tensorrt.md says what each means here.
#pragma once

#include "ingot/core.hpp"

namespace ingot::exec {

using Words = std::vector<std::string>;

constexpr std::string_view kQuantizingCure =
    "give a quantized model to --onnx, or use `ingot build --quantize`";

class Flags {
 public:
  /// Fails for a flag that is unknown, or that cannot be honoured.
  explicit Flags(const Words& words);

  [[nodiscard]] bool has(const std::string& name) const { return values_.contains(name); }
  /// Each time that it was given, with commas between them. Empty if it was not.
  [[nodiscard]] std::string list(const std::string& name) const;
  /// The last that was given.
  [[nodiscard]] std::string text(const std::string& name, const std::string& otherwise = {}) const;
  [[nodiscard]] double number(const std::string& name, double otherwise) const;
  [[nodiscard]] int count(const std::string& name, int otherwise, int least = 0) const;

  /// For each --profile, its minShapes, optShapes and maxShapes.
  [[nodiscard]] const auto& profiles() const { return profiles_; }
  /// Those that were given, and that mean nothing here.
  [[nodiscard]] const Words& without_effect() const { return without_effect_; }

 private:
  Words without_effect_;
  std::map<std::string, Words> values_;
  std::map<int, std::map<std::string, std::string>> profiles_;
};

std::string usage();

/// Not within single quotes.
Words split(const std::string& list, char separator);
/// Not negative.
double parse_number(const std::string& text, const std::string& flag);
/// Such as 512, which counts MiB, 48K or 4GiB. All are powers of 1024.
int64_t parse_size(const std::string& text, const std::string& flag);
/// Such as 1x3x224x224, or scalar.
Shape parse_shape(const std::string& text);
std::string to_text(const Shape& shape);

/// Of NAME:VALUE,NAME:VALUE. A name may be in single quotes, and may hold a *.
std::map<std::string, std::string> by_port(const std::string& list, const std::vector<Port>& ports);

}  // namespace ingot::exec
