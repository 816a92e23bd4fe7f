// Sizes of which only an upper bound is known, and what follows for the Syms that are made of them.
#pragma once

#include <set>

#include "ir/graph.h"

namespace ingot::ir {

using NameSet = std::set<std::string>;

/// The sizes that these depend on. A node's are those of its shape and its attributes.
NameSet sizes_in(const Syms& values);
NameSet sizes_in(Value node);

struct Bounds {
  Bounds(SymValues known = {})  // NOLINT(google-explicit-constructor)
      : sizes(std::move(known)) {}

  SymValues sizes;
  NameSet open;  ///< Each of these may be anything from zero up to its entry in `sizes`.

  /// From now on, all that is known of the size is that `bound` is no less.
  void reopen(const std::string& name, const Sym& bound);

  [[nodiscard]] Interval range(const Sym& value) const;
  /// The most that a size can be.
  [[nodiscard]] int64_t most(const Sym& size) const {
    return std::max<int64_t>(range(size).high, 0);
  }
  [[nodiscard]] Ints most(const Shape& shape) const;
  [[nodiscard]] bool is_certain(const Sym& condition) const { return range(condition).low > 0; }
  /// An open size that one of the values depends on, if they are not all known anyway.
  [[nodiscard]] std::optional<std::string> unknown_in(const Syms& values) const;

  auto operator<=>(const Bounds&) const = default;
};

/// What is known of a tensor's elements, whatever the data.
struct Limits {
  std::optional<Sym> low{};
  std::optional<Sym> high{};
};

Limits limits_of(Value integers);

}  // namespace ingot::ir
