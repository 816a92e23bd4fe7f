// Sequences, optionals, and tensors whose rank varies. They exist only while an engine is built:
// each is a Compound node over plain tensors, and those are all that an engine holds.
#pragma once

#include "ir/vocabulary/ops.h"

namespace ingot::aot {

using namespace ir;  // NOLINT(google-build-using-namespace)

inline bool is(Value x, Compound::Kind kind) {
  return x->is<Compound>() && x->as<Compound>()->kind == kind;
}
inline bool is_list(Value x) { return is(x, Compound::Kind::List); }
inline bool is_sequence(Value x) { return is_list(x) || is(x, Compound::Kind::Packed); }
inline bool is_optional(Value x) { return is(x, Compound::Kind::Optional); }
inline bool is_either(Value x) { return is(x, Compound::Kind::Either); }

/// A sequence whose length is known. Its inputs are its items.
Value list_of(Graph& graph, DType type, Values items);

/// A sequence of any length.
struct Packed {
  Value elements;  ///< Those of all its items, one item after another.
  Value shapes;    ///< A row for each item, filled up with -1.
  int64_t rank;    ///< Its items' most likely rank, or -1. It is checked where it is relied on.
};
Packed packed(Value sequence);
Value sequence_of(const Packed& packed);
/// A column with the number of elements for each row of such shapes.
Value item_sizes(Value shapes);
/// Its table of shapes, filled up to this width.
Value shapes_in(const Packed& packed, const Sym& width);

/// Its inputs are these two. `content` is there, but means nothing, where `is_present` is false.
Value optional_of(Value is_present, Value content);
/// `x` if it is an optional already.
Value as_optional(Value x);
/// Fails the run if it is absent.
Value content_of(Value optional);

/// Its inputs are these two. Each may be read only where the condition chooses it.
Value one_of(const Sym& condition, Value a, Value b);

/// With every list packed, as a value must be to enter or to leave a scope.
Value without_lists(Value x);
/// Those that `x` is made of, in order.
Values tensors_of(Value x);
/// `x`, with each of those replaced.
Value with_tensors(Value x, const std::function<Value(Value)>& replacement);

}  // namespace ingot::aot
