#include "aot/passes/phases.h"

#include <ranges>

#include "ir/passes/coordinates.h"
#include "ir/passes/rewrite.h"
#include "ir/vocabulary/ops.h"

namespace ingot::aot {
namespace {

/// Whether it keeps bins apart, so that one that is zero may leave a zero.
bool keeps_bins(ir::Value x) {
  if (const auto* op = x->as<ir::Reduce>())
    return product(permuted(x->inputs[0]->shape, op->axes)) == 2;
  return !is_product(x) && !x->is<ir::Normalize>() && !x->is_composite();
}

ir::Value with_exact_product(ir::Value x) {
  if (x->is<ir::Reshape>()) return reshape(with_exact_product(x->inputs[0]), x->shape);
  const auto wide = [](ir::Value y) { return cast(y, ir::DType::Float64); };
  return x->is(ir::Opcode::Mul) ? wide(x->inputs[0]) * wide(x->inputs[1]) : wide(x);
}

}  // namespace

ir::Graph widen_phases(const ir::Graph& graph) {
  ir::NodeMap<bool> is_in_divisor(graph);
  const ir::Values nodes = graph.live_nodes();
  for (const ir::Value node : std::views::reverse(nodes)) {
    if (node->is(ir::Opcode::Div)) is_in_divisor[node->inputs[1]] = true;
    if (!is_in_divisor[node] || !keeps_bins(node)) continue;
    for (const ir::Value input : node->inputs) is_in_divisor[input] = true;
  }
  return rewrite(graph, [&](ir::Value old, ir::Rewriter& rewriter) {
    if (!old->is<ir::Fft>() || !is_in_divisor[old] || old->type == ir::DType::Float64)
      return ir::Value();
    const ir::Value z = with_exact_product(rewriter(old->inputs[0]));
    return cast(rewriter.graph().add({old->op, z->type, z->shape, {z}}), old->type);
  });
}

}  // namespace ingot::aot
