// The JSON of a trace as it is written: text, and the blobs that it names.
#pragma once

#include <map>
#include <string>

#include "support/hash.h"

namespace ingot::capture {

/// By name.
using Blobs = std::map<std::string, SharedBytes>;

class Json {
 public:
  // NOLINTBEGIN(google-explicit-constructor): a field is written as a key and a plain value.
  Json() = default;
  Json(bool value) : text_(value ? "true" : "false") {}
  Json(std::integral auto value) : text_(std::to_string(value)) {}
  Json(double value);
  /// Any bytes, although JSON's strings are UTF-8.
  Json(std::string_view value);
  Json(const std::string& value) : Json(std::string_view(value)) {}
  Json(const char* value) : Json(value != nullptr ? Json(std::string_view(value)) : Json()) {}
  Json(const Digest& digest) : Json(to_string(digest)) {}
  template <class T>
  Json(const std::vector<T>& items) : text_("[]") {
    for (const T& item : items) insert("", item);
  }
  // NOLINTEND(google-explicit-constructor)

  static Json object();
  /// An object that names these bytes, which must live until it has been logged.
  static Json blob(const SharedBytes& bytes);
  static Json blob(SharedBytes bytes, const Digest& digest);

  /// Of an object.
  Json& add(std::string_view key, const Json& value);
  Json& merge(const Json& object);

  [[nodiscard]] const std::string& text() const { return text_; }
  [[nodiscard]] const Blobs& blobs() const { return blobs_; }

 private:
  void insert(std::string_view prefix, const Json& value);

  std::string text_ = "null";
  Blobs blobs_;
};

}  // namespace ingot::capture
