#include "support/hash.h"

#include <charconv>

#include "support/text.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace ingot {

Digest digest_of(Bytes bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return {hash.low64, hash.high64};
}

std::string to_string(const Digest& digest) {
  return fmt::format("{:016x}{:016x}", digest.high, digest.low);
}

std::optional<Digest> parse_digest(std::string_view digits) {
  constexpr size_t kHalf = 16;
  if (digits.size() != 2 * kHalf) return std::nullopt;
  Digest digest;
  const char* start = std::to_address(digits.begin());
  std::from_chars(start, start + kHalf, digest.high, 16);
  std::from_chars(start + kHalf, start + 2 * kHalf, digest.low, 16);
  return to_string(digest) == digits ? std::optional(digest) : std::nullopt;
}

}  // namespace ingot
