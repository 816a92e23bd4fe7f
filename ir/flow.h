// What the host needs to do the operations of flow_ops.h.
#pragma once

#include "ir/graph.h"

namespace ingot::ir {

/// A late size, named after a node's id.
Sym late_size(size_t id, std::string_view suffix = "");
bool is_late(const Sym& size);

/// The Loop that a Carried, a Repeat or a Final belongs to.
Value loop_of(Value node);

/// The nodes of `x`, in order, if it is a little arithmetic on sizes that needs no device.
/// Otherwise none.
Values host_arithmetic(Value x);
int64_t compute_on_host(const Values& arithmetic, const SymValues& sizes);

/// Whether the inputs' shapes alone decide what a node does.
bool is_settled_early(Value node);
/// Whether that holds for all flow, so that an inference is one list of launches.
bool is_straight(const Graph& graph);

/// `size` is a symbol, or else is left alone.
void assign(const Sym& size, int64_t value, SymValues& sizes);
void assign(const flow::Measure& op, int64_t value, SymValues& sizes);
/// Gives values to the late sizes that stand alone in `shape`.
void assign(const Shape& shape, const Ints& actual, SymValues& sizes);

/// Why the constraint does not hold, if it does not.
std::optional<std::string> violation(const Constraint& constraint, const SymValues& sizes);
/// Fails with that.
void enforce(const Constraint& constraint, const SymValues& sizes);

Ints trimmed(const flow::Trim& op, const Ints& shape, const SymValues& sizes);
/// The shape of a Final that is a stack to which nothing was added.
Ints empty_stack_shape(Value stack, const SymValues& sizes);
/// Fails unless a stack whose items have the shape `earlier` can take one more.
void check_stackable(Value repeat, const Ints& earlier, const Ints& now);

/// What a random layer without a seed of its own hashes, with the count of the Draw whose size is
/// named after `id`. It is a uint64 scalar in the graph, which tells such a Draw from the others.
uint64_t stand_in_seed(size_t id);

/// The counts of a graph's Draws. Where a layer has a seed of its own, its count starts at zero.
/// The others start at a place that `seed` decides, which for zero is zero.
class Draws {
 public:
  Draws(const Graph& graph, uint64_t seed);
  /// With a seed that the system draws.
  explicit Draws(const Graph& graph);

  /// Those that follow the seed start anew.
  void restart(uint64_t seed);
  [[nodiscard]] uint64_t seed() const { return seed_; }
  int64_t next(Value draw);

 private:
  uint64_t seed_ = 0;
  Ints followers_;                     ///< The ids of the Draws that follow the seed.
  std::map<int64_t, int64_t> counts_;  ///< By id.
};

}  // namespace ingot::ir
