#include "aot/compounds.h"

#include "ir/vocabulary/flow.h"
#include "support/error.h"

namespace ingot::aot {
namespace {

using Kind = Compound::Kind;

Value compound(Kind kind, const Sym& detail, DType type, Values parts) {
  Graph& graph = *parts.front()->graph;
  return graph.add({Compound{kind, detail}, type, {}, std::move(parts)});
}

int64_t alternatives_in(Value x) {
  return is_either(x) ? alternatives_in(x->inputs[0]) + alternatives_in(x->inputs[1]) : 1;
}

Value with_parts(Value x, const std::function<Value(Value)>& replacement) {
  return x->graph->add({x->op, x->type, {}, transformed(x->inputs, replacement)});
}

}  // namespace

Value list_of(Graph& graph, DType type, Values items) {
  for (const Value item : items)
    check(item->type == type, "a sequence of {} cannot hold {}", type, item);
  return graph.add({Compound{Kind::List}, type, {}, std::move(items)});
}

Packed packed(Value sequence) {
  check(is_sequence(sequence), "it needs a sequence, not {}", sequence);
  const Values& items = sequence->inputs;
  if (!is_list(sequence)) return {items[0], items[1], sequence->as<Compound>()->detail.constant()};
  Graph& graph = *sequence->graph;
  int64_t rank = -1;
  for (const Value item : items) rank = std::max(rank, item->rank());
  const int64_t width = std::max<int64_t>(rank, 0);
  Values elements{filled(graph, sequence->type, {0}, 0.0)};
  Values rows{filled(graph, DType::Int64, {0, width}, 0.0)};
  for (const Value item : items) {
    const Shape row = concatenated(item->shape, Shape(width - item->rank(), -1));
    elements.push_back(reshape(item, {product(item->shape)}));
    rows.push_back(literal(graph, DType::Int64, {1, width}, {row.begin(), row.end()}));
  }
  return {concat(elements, 0), concat(rows, 0), rank};
}

Value sequence_of(const Packed& packed) {
  return compound(Kind::Packed, packed.rank, packed.elements->type,
                  {packed.elements, packed.shapes});
}

Value item_sizes(Value shapes) { return reduce(Opcode::Mul, unary(Opcode::Abs, shapes), {1}); }

Value shapes_in(const Packed& packed, const Sym& width) {
  return pad(packed.shapes, {0, 0}, {0, width - packed.shapes->dim(1)},
             scalar_like(packed.shapes, -1));
}

Value optional_of(Value is_present, Value content) {
  return compound(Kind::Optional, 0, content->type, {is_present, content});
}

Value as_optional(Value x) {
  return is_optional(x) ? x : optional_of(filled(*x->graph, DType::Bool, {}, 1.0), x);
}

Value content_of(Value optional) {
  optional->graph->require(min(measured(optional->inputs[0]), 1), "the optional holds nothing");
  return optional->inputs[1];
}

Value one_of(const Sym& condition, Value a, Value b) {
  constexpr int64_t kMostAlternatives = 16;
  if (alternatives_in(a) + alternatives_in(b) > kMostAlternatives) {
    fail(Fault::Unsupported,
         "the rank of a tensor depends on too many branches: give the inputs fixed shapes");
  }
  return compound(Kind::Either, condition, a->type, {a, b});
}

Value without_lists(Value x) {
  if (is_list(x)) return sequence_of(packed(x));
  return is_optional(x) ? with_parts(x, without_lists) : x;
}

Values tensors_of(Value x) {
  Values tensors;
  with_tensors(x, [&](Value tensor) { return tensors.emplace_back(tensor); });
  return tensors;
}

Value with_tensors(Value x, const std::function<Value(Value)>& replacement) {
  if (!x->is<Compound>()) return replacement(x);
  return with_parts(x, [&](Value part) { return with_tensors(part, replacement); });
}

}  // namespace ingot::aot
