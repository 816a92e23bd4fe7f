// Phrases for what happens between kernels: reading sizes from data, and looping.
#pragma once

#include "ir/vocabulary/ops.h"

namespace ingot::ir {

// From integers in tensors to sizes. One that is not a literal becomes a data-dependent size.

/// The only element of `x`, rounded toward zero.
Sym measured(Value x);
/// The same for a count. One that is negative counts as zero.
Sym measured_count(Value x);
/// The condition that an element of `flags` is true.
Sym is_any_true(Value flags);
/// A symbol for a size whose formula would swell those that are made from it. A negative one
/// counts as zero.
Sym abbreviated(Graph& graph, const Sym& size);

/// Whether it is an integer from data, of which not even the sign is known.
bool is_any_number(const Sym& number);

// Loops over tensors.

struct Trip {
  Values carried;  ///< To the next trip. They may change their sizes, but not their rank.
  Values stacked{};
  Sym goes_on = 1;
};

/// Adds the nodes of a trip, given its number and what the last one carried. It may be called
/// several times, until it is known which sizes change.
using LoopBody = std::function<Trip(const Sym& trip, const Values& carried)>;

/// Gives what the last trip carried, and then what all trips stacked, with a dimension in front.
Values repeat(Graph& graph, const Sym& limit, const Values& first, const LoopBody& body);

/// Whether a loop of so many trips is better without a Loop node.
bool is_written_out(const Sym& count);
/// As `repeat`, for a body that always goes on. A few trips are written out.
Values count_through(Graph& graph, const Sym& count, const Values& first, const LoopBody& body);

/// The least exponent for which a power of two reaches `size`.
Sym doublings_to(Graph& graph, const Sym& size);
/// 2 to that power, as an int64 scalar.
Value power_of_two(Graph& graph, const Sym& exponent);

}  // namespace ingot::ir
