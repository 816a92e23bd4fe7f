// Views as index arithmetic.
#pragma once

#include "ir/graph.h"

namespace ingot::ir {

/// An element of a tensor, which exists only where `guard` holds.
struct Place {
  Syms index;
  Sym guard = 1;

  bool operator==(const Place&) const = default;
};

/// Whether every element of `x` is an element of its first input, or a zero.
bool is_view(Value x);

/// Where in one of its inputs a view, a Pad or a Concat finds an element.
Place source_of(Value x, const Place& place, size_t input = 0);
/// The reverse: where an input's element appears. Nothing if that may be more than one place, or
/// if the view has elements of its own.
std::optional<Place> place_in(Value x, const Place& source, size_t input = 0);

struct Traced {
  Value base;
  Place place;
};

/// Follows views back to the first value that is not one.
Traced trace(Value x, Place place);
Value base_of(Value x);

/// An index variable for each axis of `x`: #0, #1 and so on.
Syms any_index(Value x);
/// How many adjacent heads of `x`, which is [..., heads, rows, features], are one and the same.
int64_t heads_alike(Value x);

/// The digits of `flat`, which is in range.
Syms unflatten(Sym flat, const Shape& shape);

/// A layout is row-major, but for one axis that is moved to the end: NHWC is NCHW with `minor` 1.
Ints storage_order(int64_t rank, int64_t minor);
Sym offset_of(const Syms& index, const Shape& shape, int64_t minor);

}  // namespace ingot::ir
