#include "jit/lower/operations.h"

#include <cmath>

#include "ir/vocabulary/idioms.h"

namespace ingot::jit {
namespace {

Value suppress_in_order(const Node& node) {
  const Value scores = node.inputs[2];
  Graph& graph = *scores->graph;
  const Sym& count = scores->dim(2);
  const Sym classes = scores->dim(0) * scores->dim(1);
  const Value none = size_value(graph, count);
  if (count == 0) return broadcast_to(none, node.shape);

  // NaNs come last.
  const Value keys =
      reshape(where(node.inputs[3], -scores, scalar_like(scores, NAN)), {classes, count});
  const Value order = sorted_places(keys);
  const auto corners_in_order = [&](Value corners) {
    const Value places = with_axes_as(order, 0, 2, concatenated(scores->shape, {1}));
    const Value moved =
        gather(corners, {count_along(graph, scores->dim(0), 0, 4), places, iota(graph, {2}, 0)});
    return with_axes_as(moved, 0, 2, {classes});
  };
  const Value is_eligible = unsqueeze(take_along(equal(keys, keys), 1, order), 1);
  const Value taken = graph.add(
      {node.op,
       node.type,
       {classes, 1, node.dim(2)},
       {corners_in_order(node.inputs[0]), corners_in_order(node.inputs[1]),
        filled(graph, scores->type, is_eligible->shape, 0.0), is_eligible, node.inputs[4]}});
  return reshape(take_along(pad(order, {0, 0}, {0, 1}, none), 1, without_axes(taken, {1})),
                 node.shape);
}

}  // namespace

Value lower_composite(const Node& node, const codegen::Target& target, Layouts& layouts) {
  const Value x = node.inputs[0];
  if (node.is<Nms>()) return suppress_in_order(node);
  if (node.is<Sort>())
    return x->graph->add({node.op, node.type, node.shape, {reshape(x, part(x->shape, 0, 2))}});
  if (node.is<Scan>()) {
    const Shape rows{product(part(x->shape, 0, last_axis(x))), x->dim(-1)};
    return reshape(x->graph->add({node.op, node.type, rows, {reshape(x, rows)}}), node.shape);
  }
  if (node.is<RoiAlign>()) layouts.try_demand(x, 1, 1);
  // Each step waits for its gates, so they must be ready to use.
  if (node.is<Recurrence>()) layouts.try_demand(x, last_axis(x), 1);
  // A CPU reads the weights anew in each step, where a GPU keeps them in registers.
  if (node.is<Recurrence>() && !target.is_gpu()) {
    Node laid_out = node;
    laid_out.inputs[Recurrence::kWeights] = layouts.demand(node.inputs[Recurrence::kWeights], 2, 1);
    return x->graph->add(laid_out);
  }
  if (node.is<PagedAttention>())
    layouts.try_demand(x, last_axis(x), codegen::kVectorBytes / size_of(x->type));
  return x->graph->add(node);
}

}  // namespace ingot::jit
