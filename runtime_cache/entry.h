// What a cache keeps.
#pragma once

#include "support/hash.h"

namespace ingot::runtime_cache {

constexpr int kCacheFormatVersion = 1;

/// In two halves, so that a miss can tell a new kernel from one that was compiled in another way.
struct Key {
  Digest subject;
  Digest settings;

  auto operator<=>(const Key&) const = default;
};

struct Entry {
  std::string kind;  ///< "kernel", "tactic" (of the tuner) or "verdict" (of a card's check).
  std::string name;
  std::string target;
  std::string maker;  ///< A compiler and its version, or the device that was tried.
  std::string data;
};

}  // namespace ingot::runtime_cache
