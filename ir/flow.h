// What the host needs to do the operations of flow_ops.h.
#pragma once

#include "ir/graph.h"

namespace ingot::ir {

bool is_data_dependent(const Sym& size);

/// The Loop that a Carried, a Repeat or a Final belongs to.
Value loop_of(Value node);

/// The nodes of `x`, in order, if it is a little arithmetic on sizes that needs no device.
/// Otherwise none.
Values host_arithmetic(Value x);
int64_t compute_on_host(const Values& arithmetic, const SymValues& sizes);

/// The flow at the start of a graph that the inputs' shapes alone decide. `bind_sizes` does it.
Values early_flow(const Graph& graph);

/// How many ranks run the graph together. Fails if its nodes disagree.
int64_t ranks_of(const Graph& graph);

/// `size` is a symbol, or else is left alone.
void assign(const Sym& size, int64_t value, SymValues& sizes);
void assign(const flow::Measure& op, int64_t value, SymValues& sizes);
/// Gives values to the data-dependent sizes that stand alone in `shape`.
void assign(const Shape& shape, const Ints& actual, SymValues& sizes);

/// Why the constraint does not hold, if it does not.
std::optional<std::string> violation(const Constraint& constraint, const SymValues& sizes);
/// How the message of that error starts.
constexpr std::string_view kMisfit = "the inputs do not fit the model.";
/// Fails with that.
void enforce(const Constraint& constraint, const SymValues& sizes);

Ints trimmed(const flow::Trim& op, const Ints& shape, const SymValues& sizes);
/// The shape of a Final that is a stack to which nothing was added.
Ints empty_stack_shape(Value stack, const SymValues& sizes);
/// Fails unless a stack whose items have the shape `earlier` can take one more.
void check_stackable(Value repeat, const Ints& earlier, const Ints& now);

/// The counts of a graph's Draws. Those that follow the seed start at a place that it decides,
/// which for zero is zero.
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

// From the shapes of a run's inputs to the values of a graph's symbols.

/// Fails, naming the input, unless `shape` has its rank and its fixed dimensions.
void check_input_shape(Value input, const Ints& shape);

/// Fails if the shapes, given in the order of the inputs, break one of the graph's constraints.
/// Of the data-dependent sizes, it gives those that are measured before any data is needed.
SymValues bind_sizes(const Graph& graph, const std::vector<Ints>& input_shapes);

/// The same by name. An input whose shape is fixed may be left out.
SymValues bind_named_sizes(const Graph& graph, const std::map<std::string, Ints>& shapes);

}  // namespace ingot::ir
