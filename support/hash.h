// 128-bit content hashes (XXH3), wide enough to stand for the content itself.
#pragma once

#include <compare>
#include <optional>
#include <string>

#include "support/basics.h"

namespace ingot {

struct Digest {
  uint64_t low = 0;
  uint64_t high = 0;

  auto operator<=>(const Digest&) const = default;
};

Digest digest_of(Bytes bytes);

/// 32 hexadecimal digits, as `xxh128sum` prints them.
std::string to_string(const Digest& digest);
std::optional<Digest> parse_digest(std::string_view digits);

/// Hashes a sequence of small values.
class Hasher {
 public:
  Hasher() { words_.reserve(kUsualWords); }

  Hasher& add(int64_t value) {
    words_.push_back(value);
    return *this;
  }
  Hasher& add(const Digest& digest) {
    return add(static_cast<int64_t>(digest.low)).add(static_cast<int64_t>(digest.high));
  }
  Hasher& add(std::string_view text) { return add(digest_of(bytes_of(text))); }

  [[nodiscard]] Digest digest() const { return digest_of(std::as_bytes(std::span(words_))); }

 private:
  static constexpr size_t kUsualWords = 32;
  Ints words_;
};

}  // namespace ingot

template <>
struct std::hash<ingot::Digest> {
  size_t operator()(const ingot::Digest& digest) const noexcept { return digest.low; }
};
