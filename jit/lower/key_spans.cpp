// A mask hides most keys from a query of a long prompt, and leaves most others as they are. Which
// those are is found from its values, so it may be data.
#include "jit/lower/operations.h"

#include "codegen/program.h"
#include "ir/vocabulary/idioms.h"

namespace ingot::jit {
namespace {

/// With fewer, there is too little to skip to pay for the search.
constexpr int64_t kFewestKeys = 512;

/// How far below the highest of its row a bias must be for no score to make up for it.
double hiding_depth(DType type) { return type == DType::Float16 ? 65000 : 5e8; }

/// Whether it is given from outside, or a little arithmetic puts a number that low into it.
bool may_hide(Value x, DType type, int steps = 4) {
  x = base_of(x);
  if (x->is<Input>() || uniform_value(x).value_or(0) <= -hiding_depth(type)) return true;
  return steps > 0 && x->is<Elementwise>() && std::ranges::any_of(x->inputs, [&](Value input) {
           return may_hide(input, type, steps - 1);
         });
}

/// One place of each axis but the last along which it does not change.
Value without_repeats(Value x) {
  const Place place = trace(x, {any_index(x)}).place;
  const Syms syms = concatenated(place.index, {place.guard});
  for (int64_t axis = 0; axis < last_axis(x); ++axis) {
    const auto changes = [&](const Sym& sym) { return depends_on(sym, fmt::format("#{}", axis)); };
    if (std::ranges::none_of(syms, changes)) x = slice(x, axis, 0, 1);
  }
  return x;
}

}  // namespace

Value find_key_spans(Value bias, DType type) {
  if (bias->dim(-1).range().high < kFewestKeys || !may_hide(bias, type)) return {};
  const Value distinct = widened(without_repeats(bias));
  // One that differs for each head takes as long to search as to use.
  if (product(distinct->shape) == product(bias->shape)) return {};
  // A leading axis is empty where the keys are few. The bounds are then zeros, which rule nothing
  // out.
  const Sym& keys = bias->dim(-1);
  const Sym is_searched = non_negative(keys - kFewestKeys);
  const Value mask =
      broadcast_to(unsqueeze(distinct, 0), concatenated(Syms{is_searched}, distinct->shape));

  // Each bound is the least of something, over the keys and over a group's queries.
  const int64_t last = last_axis(mask);
  const Value key = cast(iota(*mask->graph, mask->shape, last), DType::Int32);
  const Value none = scalar_like(key, INT32_MAX);
  const Value is_hidden =
      at_most(mask - reduce(Opcode::Max, mask, {last}), scalar_like(mask, -hiding_depth(type)));
  const Values bounds{where(is_hidden, none, key),
                      where(is_hidden, none, slice(key, last, keys - 1, keys, -1)),
                      where(is_zero(mask), none, key)};
  const Value stack =
      concat(transformed(bounds, [&](Value x) { return unsqueeze(x, last); }), last);
  const Value of_rows = reduce(Opcode::Min, stack, {last + 1});

  const Sym& rows = mask->dim(-2);
  const Sym group = rows == 1 ? 1 : codegen::kQueriesInSpan;
  Syms after(of_rows->rank());
  after[last - 1] = ceil_div(rows, group) * group - rows;
  const Value grouped = with_axes_as(pad(of_rows, Syms(after.size()), after, none), last - 1, 3,
                                     {ceil_div(rows, group), group, 3});
  const Value spans = copy(without_axes(reduce(Opcode::Min, grouped, {last}), {last}));
  Syms unsearched(spans->rank());
  unsearched[0] = 1 - is_searched;
  return broadcast_to(
      without_axes(pad(spans, Syms(spans->rank()), unsearched, scalar_like(key, 0)), {0}),
      concatenated(batch_of(bias), {ceil_div(bias->dim(-2), Sym(codegen::kQueriesInSpan)), 3}));
}

}  // namespace ingot::jit
