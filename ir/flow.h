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

}  // namespace ingot::ir
