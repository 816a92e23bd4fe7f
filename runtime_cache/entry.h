// What a cache keeps.
#pragma once

#include <vector>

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
  /// "kernel", "module" (of several), "tactic" (of the tuner) or "verdict" (of a card's check).
  std::string kind;
  std::string name;
  std::string target;
  std::string maker;  ///< A compiler and its version, or the device that was tried.
  std::string data;
  std::string symbol{};  ///< Of a kernel that was found in a module, which is then its data.
};

/// A kernel of a module. It is found by its own key, whatever it was compiled with.
struct Member {
  Digest subject;
  std::string name;
  std::string symbol;
};

using Members = std::vector<Member>;

}  // namespace ingot::runtime_cache
