// What the files that implement Sym share.
#pragma once

#include <limits>

#include "ir/sym.h"

namespace ingot::ir::detail {

constexpr int64_t kUnboundedBelow = std::numeric_limits<int64_t>::min();
constexpr int64_t kUnboundedAbove = std::numeric_limits<int64_t>::max();

/// An atom exactly as given, with no simplification.
Sym make_atom(Atom::Kind kind, Syms operands, Interval range, std::string name = {});

inline Sym as_sym(const Term& term) { return Sym::sum({term}, 0); }

int64_t floor_div(int64_t a, int64_t b);
int64_t floor_mod(int64_t a, int64_t b);

}  // namespace ingot::ir::detail
