// Which values need all their digits. Half a pixel is lost past column 1024 of a coordinate that
// has the ten bits of float16 or tf32, and a whole radian past 2048 of an angle.
#pragma once

#include "ir/graph.h"

namespace ingot::ir {

/// Shallower products gain nothing from tensor cores. They are homographies, colour matrices and
/// tables of angles.
constexpr int64_t kShallowestProduct = 8;

inline bool is_product(Value x) { return x->is<MatMul, Conv, Attention, Recurrence>(); }
/// Whether `x` is a product that sums fewer terms than that, at any sizes.
bool is_shallow(Value x);

/// The values that positions, sizes and angles are computed from, and these `outputs`. The search
/// ends at, and includes, the product that predicts one.
NodeMap<bool> find_coordinates(const Graph& graph, const Names& outputs = {});
/// Likewise, those that an exponential or a softmax takes, where an absolute error becomes a
/// relative one.
NodeMap<bool> find_exponents(const Graph& graph, const Names& outputs = {});

}  // namespace ingot::ir
