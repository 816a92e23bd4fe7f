// Loops over tensors. The host starts each trip.
#pragma once

#include "ir/vocabulary/ops.h"

namespace ingot::ir {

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
