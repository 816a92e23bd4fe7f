// Both ways are in the graph, and the one that does not suit the number of rows has none of them.
// Its kernels are then not launched.
#include "jit/lower/passes.h"

#include "ir/passes/rewrite.h"
#include "ir/vocabulary/idioms.h"

namespace ingot::jit {
namespace {

/// A product of [..., 1, K] by the matrices that `choices` takes from a stack.
struct Mixture {
  Value stack;
  Value choices;
  bool is_transposed;
};

std::optional<Mixture> as_mixture(Value x) {
  if (!x->is<MatMul>() || x->rank() < 3 || x->dim(-2) != 1) return std::nullopt;
  const Value b = x->inputs[1];
  const Value taken = b->is<Transpose>() ? b->inputs[0] : b;
  if (!taken->is<Gather>() || taken->inputs[0]->rank() != 3 ||
      !taken->inputs[0]->dim(0).is_constant())
    return std::nullopt;
  Value choices = taken->inputs[1];
  while (choices->is<Reshape, Broadcast>()) choices = choices->inputs[0];
  const Shape batch = part(x->shape, 0, x->rank() - 2);
  if (product(choices->shape) != product(batch) ||
      taken != take(taken->inputs[0], 0, reshape(choices, batch)) ||
      (b != taken && b != transposed(taken))) {
    return std::nullopt;
  }
  return Mixture{taken->inputs[0], flattened(choices), b != taken};
}

/// Each expert's rows start a tile.
struct Routes {
  Value places;   ///< Of each row among the tiles' rows.
  Value sources;  ///< The reverse. Spare rows repeat the first.
  Value experts;  ///< Of each tile.
};

Routes route(Value given, const Sym& experts, const Sym& tiles) {
  Graph& graph = *given->graph;
  const Value choices = take(iota(graph, {experts}, 0), 0, given);
  const Value has_chosen = cast(equal(choices, count_along(graph, experts, 0, 2)), DType::Int64);
  const Value rows_in_tile = size_value(graph, kRowsOfExpert);
  const Value counts = (sum(has_chosen, {1}) + (kRowsOfExpert - 1)) / rows_in_tile;
  const Value ends =
      settled(sum(or_zero(at_most(iota(graph, {experts}, 0), count_along(graph, experts, 0, 2)),
                          transposed(counts)),
                  {1}));
  const Value ranks = scan(has_chosen, 1, {Scan::Kind::Sum, true}) + (ends - counts) * rows_in_tile;
  const Value row = iota(graph, choices->shape, 0);
  const Value places = settled(gather(ranks, {choices, row}));
  const Value passed = sum(cast(at_most(ends, iota(graph, {tiles}, 0)), DType::Int64), {0});
  return {places, scatter(filled(graph, DType::Int64, {tiles * kRowsOfExpert}, 0.0), row, {places}),
          settled(minimum(flattened(passed), size_value(graph, experts - 1)))};
}

Value multiply_in_groups(Value x, const Mixture& mixture) {
  const Sym& count = mixture.choices->dim(0);
  const Sym& experts = mixture.stack->dim(0);
  const Sym is_grouped = non_negative(count - 2 * experts);
  if (is_grouped == 0) return x;
  const Value a = x->inputs[0];
  const Value rows = reshape(a, {count, a->dim(-1)});
  const auto multiply = [&](Value left, Value choices) {
    const Value chosen = take(mixture.stack, 0, choices);
    const Value y = matmul(left, mixture.is_transposed ? transposed(chosen) : chosen);
    return reshape(y, {y->dim(0) * y->dim(1), y->dim(2)});
  };
  const Sym many = is_grouped * count;
  const Sym tiles = is_grouped * (count / kRowsOfExpert + experts);
  const Routes routes = route(slice(mixture.choices, 0, 0, many), is_grouped * experts, tiles);
  const Value tiled = reshape(take(rows, 0, routes.sources), {tiles, kRowsOfExpert, a->dim(-1)});
  const Value grouped = take(multiply(tiled, routes.experts), 0, routes.places);
  if (is_grouped == 1) return reshape(grouped, x->shape);
  const Value alone = multiply(unsqueeze(slice(rows, 0, 0, count - many), 1),
                               slice(mixture.choices, 0, 0, count - many));
  return reshape(concat({alone, grouped}, 0), x->shape);
}

}  // namespace

Graph group_experts(const Graph& graph) {
  const NodeMap<Variance> variance = find_variance(graph);
  return rewrite(graph, [&](Value old, Rewriter& rewriter) -> Value {
    if (!old->is<MatMul>()) return {};
    const Value source = base_of(old->inputs[1]);
    if (!source->is<Gather>() || variance[source->inputs[0]] != Variance::Weights) return {};
    const Value x = rewriter.copy(old);
    const std::optional<Mixture> mixture = as_mixture(x);
    return mixture ? multiply_in_groups(x, *mixture) : x;
  });
}

}  // namespace ingot::jit
