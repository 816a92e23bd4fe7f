// Prefix sums in a few levels of blocks, and stream compaction by them.
#include "jit/expand/expansions.h"

#include <cmath>

namespace ingot::jit {
namespace {

struct Monoid {
  Value (*total)(Value x, const Ints& axes);
  Value (*combine)(Value a, Value b);
  double identity;
};

constexpr Monoid kSum{sum, [](Value a, Value b) { return a + b; }, 0};
constexpr Monoid kProduct{[](Value x, const Ints& axes) { return reduce(Opcode::Mul, x, axes); },
                          [](Value a, Value b) { return a * b; }, 1};

Value log_of_both(Value a, Value b) {
  const Value larger = maximum(a, b);
  const Value gap = or_zero(less(minimum(a, b), larger), minimum(a, b) - larger);
  return larger + unary(Opcode::Log1p, unary(Opcode::Exp, gap));
}
constexpr Monoid kLogSum{log_of_sum_of_exponentials, log_of_both, -INFINITY};

constexpr int64_t kBlock = 32;
constexpr int64_t kLongestAlone = 128;
/// With this many, the last level of 2³¹ elements has 65,536.
constexpr int kLevels = 3;

/// Each result takes its own pass over the last axis.
Value prefixes_directly(Value x, const Monoid& monoid, bool is_exclusive) {
  const int64_t last = x->rank() - 1;
  const Shape square{x->dim(last), x->dim(last)};
  const Value counts =
      (is_exclusive ? less : at_most)(iota(*x->graph, square, 1), iota(*x->graph, square, 0));
  const Value terms = where(counts, unsqueeze(x, last), scalar_like(x, monoid.identity));
  return reshape(monoid.total(terms, {last + 1}), x->shape);
}

/// Those within each block of the last axis, and on top of them those of the blocks' totals.
Value prefixes(Value x, const Monoid& monoid, bool is_exclusive, int levels = kLevels) {
  const int64_t last = x->rank() - 1;
  const Sym& length = x->dim(last);
  if (levels == 0 || length.range().high <= kLongestAlone)
    return prefixes_directly(x, monoid, is_exclusive);
  const Sym count = ceil_div(length, Sym(kBlock));
  const Value padded = pad(x, Syms(x->rank()), concatenated(Syms(last), {count * kBlock - length}),
                           scalar_like(x, monoid.identity));
  const Value blocks = with_axes_as(padded, last, 1, {count, kBlock});
  const Value totals = without_axes(monoid.total(blocks, {last + 1}), {last + 1});
  const Value before = unsqueeze(prefixes(totals, monoid, true, levels - 1), last + 1);
  const Value all = monoid.combine(before, prefixes_directly(blocks, monoid, is_exclusive));
  return slice(with_axes_as(all, last, 2, {count * kBlock}), last, 0, length);
}

}  // namespace

Value expand(const Scan& op, Value x) {
  constexpr std::array kMonoids{kSum, kProduct, kLogSum};
  return prefixes(x, kMonoids.at(static_cast<size_t>(op.kind)), op.is_exclusive);
}

Value expand(const Compact& /*op*/, Value flags, const Sym& count) {
  Graph& graph = *flags->graph;
  const bool is_narrow = flags->dim(0).range().high <= INT32_MAX;
  const Value ones = cast(flags, is_narrow ? DType::Int32 : DType::Int64);
  // The others all go to one spare place.
  const Value targets = where(flags, prefixes(ones, kSum, true), size_like(ones, count));
  const Value places = scatter(filled(graph, DType::Int64, {count + 1}, 0.0),
                               iota(graph, flags->shape, 0), {targets});
  return slice(places, 0, 0, count);
}

}  // namespace ingot::jit
