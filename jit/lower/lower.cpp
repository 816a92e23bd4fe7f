#include "jit/lower/lower.h"

#include "ir/passes/coordinates.h"
#include "ir/passes/rewrite.h"
#include "ir/vocabulary/ops.h"
#include "jit/lower/operations.h"
#include "jit/lower/passes.h"

namespace ingot::jit {
namespace {

/// Where each few rows choose among matrices, the product's kernel looks its choice up. A lone row
/// of plain weights becomes a reduction, which does so anyway.
void read_choices_in_place(Value a, Value b, bool are_weights, Layouts& layouts) {
  const Value chosen = base_of(b);
  if (!chosen->is<Gather>() || !are_weights || a->dim(-2).range().high > kRowsOfExpert) return;
  if (a->dim(-2) != 1 || layouts.is_expanded_in_registers(base_of(chosen->inputs[0])))
    layouts.expand_in_registers(chosen);
}

Value multiply_rounded(Value a, Value b, const codegen::Target& target, Layouts& layouts) {
  // A batch of single rows is a matrix too.
  const auto matrix = [](Value x) {
    return reshape(x, {product(part(x->shape, 0, last_axis(x))), x->dim(-1)});
  };
  const auto operands =
      round_for_product(matrix(a), matrix(b->is<Broadcast>() ? b->inputs[0] : b), target, layouts);
  const Value y =
      operands ? NarrowLowering(target, layouts).multiply(operands->first, operands->second, true)
               : Value();
  return y ? reshape(y, concatenated(part(a->shape, 0, last_axis(a)), {b->dim(-1)})) : y;
}

bool meets_many_rows(Value x, const Sym& dynamic_rows) {
  const Sym rows = rows_to_round(x);
  return rows.is_constant() ? rows.constant() >= kFewestRoundedRows : rows == dynamic_rows;
}

Value lower_node(Value old, Rewriter& rewriter, Layouts& layouts, const codegen::Target& target,
                 const NodeMap<Variance>& variance, const Sym& dynamic_rows) {
  if (old->inputs.empty()) return {};
  if (contains(old->shape, Sym(0))) return filled(rewriter.graph(), old->type, old->shape, 0.0);
  Values inputs = transformed(old->inputs, std::cref(rewriter));
  if (old->is_composite())
    return lower_composite({old->op, old->type, old->shape, inputs}, target, layouts);
  if (old->is<Custom>()) {
    const auto dense = [&](Value x) {
      return x->is<Input, Weight>() && !layouts.has_strides(x) ? x : copy(x);
    };
    return rewriter.graph().add({old->op, old->type, old->shape, transformed(inputs, dense)});
  }
  const auto is_constant = [&](size_t input) {
    const Value x = old->inputs[input];
    return variance[x->is<Broadcast>() ? x->inputs[0] : x] != Variance::Varies;
  };
  const auto pack = [&](size_t input, int64_t axis) {
    if (is_constant(input) && variance[old] == Variance::Varies)
      inputs[input] = keep_packed(inputs[input], axis, target, layouts);
  };
  const auto rounds = [&] {
    return target.rounds_activations && is_constant(1) && !is_constant(0);
  };
  ProductLowering products(target, layouts);
  NarrowLowering narrow(target, layouts);
  return std::visit(
      Match{[&](const MatMul&) {
              if (const Value y = narrow.multiply(inputs[0], inputs[1], is_constant(1))) return y;
              if (rounds() && meets_many_rows(old, dynamic_rows)) {
                if (const Value y = multiply_rounded(inputs[0], inputs[1], target, layouts))
                  return y;
              }
              // A CPU expands them again for each few rows, which pays only where memory is the
              // limit.
              if (target.is_gpu() ||
                  (product(old->shape) / old->dim(-1)).range().low <= kRowsOfExpert)
                pack(1, inputs[1]->rank() - 2);
              const Value source = base_of(old->inputs[1]);
              read_choices_in_place(
                  inputs[0], inputs[1],
                  source->is<Gather>() && variance[source->inputs[0]] == Variance::Weights,
                  layouts);
              return products.multiply(inputs[0], inputs[1], is_constant(1));
            },
            [&](const Gather& op) {
              pack(0, last_axis(inputs[0]));
              return rewriter.graph().add({op, old->type, old->shape, inputs});
            },
            [&](const Conv& op) {
              Value y = narrow.convolve(inputs[0], inputs[1], op, is_constant(1));
              if (!y && rounds()) {
                y = narrow.convolve(round_for_convolution(inputs[0], inputs[1], target), inputs[1],
                                    op, true);
              }
              if (!y && is_constant(1))
                y = convolve_before_enlarging(inputs[0], inputs[1], op, products);
              return y ? y : products.convolve(inputs[0], inputs[1], op, is_constant(1));
            },
            [&](const Attention& op) {
              const Value y = narrow.attend(inputs, op);
              return y ? y : lower_attention(inputs, op, target, layouts);
            },
            [&](const Normalize& op) { return lower_norm(inputs[0], op, target, layouts); },
            [](const auto&) { return Value(); }},
      old->op);
}

/// A score near 1,000 that is off by one in float16's last place is a weight that is off by half.
void keep_sums_of_exponents(Lowered& lowered, const Names& outputs) {
  const NodeMap<bool> is_exponent = find_exponents(lowered.graph, outputs);
  for (const Value x : lowered.graph.live_nodes()) {
    if (is_exponent[x] && is_product(x) && x->type == DType::Float16) lowered.layouts.keep_exact(x);
  }
}

void give_outputs_buffers(Lowered& lowered, const Aliases& aliases, const Frames& frames) {
  Graph& graph = lowered.graph;
  const NodeMap<Values> users = find_users(graph);
  const Values earlier = graph.live_nodes();
  Values taken;
  const auto fresh_copy = [&](Value x) {
    do {
      x = copy(x);
    } while (contains(taken, x));
    return taken.emplace_back(x);
  };
  for (size_t i = 0; i < graph.outputs().size(); ++i) {
    auto [name, value] = graph.outputs()[i];
    const bool is_free_scatter = value->is<Scatter>() && !contains(taken, value);
    graph.set_origins(value->origins);
    if (const auto alias = aliases.find(name); alias != aliases.end()) {
      const Value input = graph.inputs()[graph.input_index(alias->second)];
      if (is_free_scatter && value->inputs[0] == input && users[input].size() == 1) {
        lowered.in_place.push_back(taken.emplace_back(value));
      } else {
        value = lowered.last.emplace_back(fresh_copy(fresh_copy(value)));
      }
    } else if (const Frame* frame = find_frame(frames, name, true)) {
      // A copy that is there already may be some kernel's dense operand.
      do {
        value = fresh_copy(value);
      } while (contains(earlier, value));
      lowered.layouts.set_strides(value, frame->strides(value->shape));
    } else {
      value = is_free_scatter ? taken.emplace_back(value) : fresh_copy(value);
    }
    graph.set_output(i, value);
  }
}

}  // namespace

Lowered lower(const Graph& graph, const Annotations& annotations, const codegen::Target& target,
              bool has_many_rows) {
  const Graph merged = cut_chains(group_experts(merge_siblings(graph)));
  const NodeMap<bool> is_coordinate = find_coordinates(merged, annotations.coordinates);
  const NodeMap<Variance> variance = find_variance(merged);
  const Sym dynamic_rows = has_many_rows ? dynamic_rows_to_round(merged) : 0;
  Lowered lowered;
  lowered.narrowed = annotations.narrowed;
  for (const Value input : merged.inputs()) {
    if (const Frame* frame = find_frame(annotations.frames, input->as<Input>()->name, false))
      lowered.layouts.set_strides(input, frame->strides(input->shape));
  }
  lowered.graph = rewrite(merged, [&](Value old, Rewriter& rewriter) {
    const bool is_exact = is_coordinate[old] || is_shallow(old);
    return lower_node(old, rewriter, lowered.layouts, is_exact ? target.exact() : target, variance,
                      dynamic_rows);
  });
  if (target.is_gpu()) keep_sums_of_exponents(lowered, annotations.exponents);
  give_outputs_buffers(lowered, annotations.aliases, annotations.frames);
  return lowered;
}

}  // namespace ingot::jit
