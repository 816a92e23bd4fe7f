// The operations between kernels: they steer, and they give values to the sizes
// that the inputs' shapes do not. Such a size is data-dependent, and its name starts with a $.
//
// A Branch or a Loop is a scope: the nodes within it are in the same graph, and name it as theirs.
// All of these nodes are live, and happen in their order. Those with no result are bool scalars.
// One that has a result gives a value to each data-dependent size that stands alone in its shape.
#pragma once

#include <string>
#include <tuple>

#include "ir/sym.h"

namespace ingot::ir {

/// Something that an operator needs of sizes, checked when they become known. It is a node if that
/// depends on data, or is within a scope.
struct Constraint {
  static constexpr std::string_view kName = "require";
  Sym condition;
  std::string subject;
  std::string message;  ///< Each {} in it stands for one of `values`.
  Syms values;
  auto fields() { return std::tie(condition, subject, message, values); }

  [[nodiscard]] std::string explain() const;
};

namespace flow {

/// Makes an int64 scalar equal `above - below`, as far as sizes reach. One of the two is zero.
struct Measure {
  static constexpr std::string_view kName = "measure";
  Sym above;
  Sym below;
  auto fields() { return std::tie(above, below); }
};

/// Counts how often a context has come here before, so that random numbers never repeat.
struct Draw {
  static constexpr std::string_view kName = "draw";
  Sym count;
  bool follows_seed = false;  ///< The context's seed decides where it starts, and else it is zero.
  auto fields() { return std::tie(count, follows_seed); }
};

/// Its nodes run only if the condition holds.
struct Branch {
  static constexpr std::string_view kName = "branch";
  Sym condition;
  int64_t serial = 0;  ///< Tells apart those with one condition.
  auto fields() { return std::tie(condition, serial); }
};

/// (a, b): `a` if the condition holds, and else `b`, each of which may lie in a Branch.
/// Without `b`, it may be read only where the condition holds.
struct Merge {
  static constexpr std::string_view kName = "merge";
  Sym condition;
  auto fields() { return std::tie(condition); }
};

/// (the first value of each slot...): its nodes run at most `limit` times. `trip` counts from 0,
/// and ends as the number of trips.
struct Loop {
  static constexpr std::string_view kName = "loop";
  Sym trip;
  Sym limit;
  auto fields() { return std::tie(trip, limit); }
};

/// (loop): what a slot holds as a trip starts.
struct Carried {
  static constexpr std::string_view kName = "carried";
  int64_t slot = 0;
  auto fields() { return std::tie(slot); }
};

/// (loop, the next value of each slot..., what each stack gets...): the last node of a Loop.
struct Repeat {
  static constexpr std::string_view kName = "repeat";
  Sym goes_on = 1;
  auto fields() { return std::tie(goes_on); }
};

/// (repeat): what a slot holds in the end. The slots after the Loop's own are the stacks, which
/// have one more dimension, in front, for the trips.
struct Final {
  static constexpr std::string_view kName = "final";
  int64_t slot = 0;
  auto fields() { return std::tie(slot); }
};

/// For an output whose rank varies: the caller gets it without `count` leading dimensions of 1.
struct Trim {
  static constexpr std::string_view kName = "trim";
  Sym count;
  auto fields() { return std::tie(count); }
};

}  // namespace flow
}  // namespace ingot::ir
