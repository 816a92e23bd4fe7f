#include "capture_replay/json.h"

#include <bit>
#include <cmath>
#include <nlohmann/json.hpp>

#include "support/format.h"
#include "support/lazy_file.h"

namespace ingot::capture {

Json::Json(double value) {
  if (std::isnan(value)) {
    *this = object().add("bits", std::bit_cast<uint64_t>(value));
  } else if (std::isinf(value)) {
    *this = value > 0 ? "inf" : "-inf";
  } else {
    text_ = nlohmann::json(value).dump();
  }
}

Json::Json(std::string_view value) {
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
  try {
    text_ = std::ranges::all_of(value, is_plain) ? '"' + std::string(value) + '"'
                                                 : nlohmann::json(value).dump();
  } catch (const nlohmann::json::type_error&) {
    std::string digits;
    for (const char c : value) digits += ingot::text("{:02x}", static_cast<unsigned char>(c));
    *this = object().add("hex", digits);
  }
}

Json Json::object() {
  Json empty;
  empty.text_ = "{}";
  return empty;
}

Json Json::blob(const SharedBytes& bytes) { return blob(bytes, digest_of(fetch(bytes).bytes)); }

Json Json::blob(SharedBytes bytes, const Digest& digest) {
  const std::string name = to_string(digest);
  Json named = object().add("blob", name);
  named.blobs_[name] = std::move(bytes);
  return named;
}

Json& Json::add(std::string_view key, const Json& value) {
  insert('"' + std::string(key) + "\":", value);
  return *this;
}

Json& Json::merge(const Json& object) {
  Json fields = object;
  fields.text_ = object.text_.substr(1, object.text_.size() - 2);
  if (!fields.text_.empty()) insert("", fields);
  return *this;
}

void Json::insert(std::string_view prefix, const Json& value) {
  const char closer = text_.back();
  text_.pop_back();
  if (text_.size() > 1) text_ += ',';
  text_.append(prefix).append(value.text_).push_back(closer);
  blobs_.insert(value.blobs_.begin(), value.blobs_.end());
}

}  // namespace ingot::capture
