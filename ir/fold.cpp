#include "ir/graph.h"

#include "ir/interpreter/interpreter.h"
#include "ir/vocabulary/ops.h"

namespace ingot::ir {
namespace {

using Elements = std::vector<Element>;

bool holds_any_size(DType type) { return size_of(type) >= 4 && is_signed_integer(type); }

std::optional<Sym> apply_to_sizes(Opcode opcode, DType result, const Syms& x) {
  using enum Opcode;
  const Sym& a = x.front();
  const Sym& b = x.back();
  switch (opcode) {
    case Cast:
      if (result == DType::Bool) return 1 - equal(a, 0);
      return holds_any_size(result) ? std::optional(a) : std::nullopt;
    case Neg: return -a;
    case Abs: return max(a, -a);
    case Add: return a + b;
    case Sub: return a - b;
    case Mul:
    case And: return a * b;
    case Div:
      if (!is_non_negative(b)) return std::nullopt;
      return max(a, 0) / b - max(-a, 0) / b;
    case Rem:
      if (!is_non_negative(b)) return std::nullopt;
      return max(a, 0) % b - max(-a, 0) % b;
    case Min: return min(a, b);
    case Max:
    case Or: return max(a, b);
    case Equal: return equal(a, b);
    case Less: return non_negative(b - a - 1);
    case LessEqual: return non_negative(b - a);
    case Not: return 1 - a;
    case Xor: return 1 - equal(a, b);
    case Select: return select(a, x[1], b);
    default: return std::nullopt;
  }
}

std::optional<Element> apply_to_elements(const Node& node, const Elements& operands) {
  const Opcode opcode = node.as<Elementwise>()->opcode;
  const DType type = node.inputs.back()->type;
  std::vector<Scalar> scalars;
  for (const Element& operand : operands) {
    if (const std::optional<Scalar> scalar = to_scalar(operand)) scalars.push_back(*scalar);
  }
  if (scalars.size() == operands.size()) {
    return to_element(compute_element(opcode, type, node.type, scalars));
  }
  if (!holds_any_size(type) && type != DType::Bool) return std::nullopt;
  return apply_to_sizes(opcode, node.type,
                        transformed(operands, [](const Element& e) { return std::get<Sym>(e); }));
}

std::optional<Elements> fold_elementwise(const Node& node) {
  const auto operands =
      transformed(node.inputs, [](Value x) { return &x->as<Literal>()->elements; });
  const auto varying = std::ranges::find_if(operands, [](auto* x) { return x->size() != 1; });
  Elements result(varying == operands.end() ? 1 : (*varying)->size());
  for (size_t i = 0; i < result.size(); ++i) {
    const auto element = apply_to_elements(
        node, transformed(operands, [&](const Elements* x) { return (*x)[i % x->size()]; }));
    if (!element) return std::nullopt;
    result[i] = *element;
  }
  return result;
}

/// The interpreter moves each element's place in a table, so that symbolic elements move too.
std::optional<Elements> fold_movement(const Node& node) {
  Elements table;
  std::vector<Array> arrays;
  for (const Value input : node.inputs) {
    const std::optional<Elements> elements = elements_of(input);
    if (!elements) return std::nullopt;
    const bool holds_positions =
        node.is<Gather>() ? !arrays.empty() : node.is<Scatter>() && arrays.size() >= 2;
    Array& array = arrays.emplace_back(Array{evaluate(input->shape, {}), {}});
    for (const Element& element : *elements) {
      const std::optional<Scalar> value = holds_positions ? to_scalar(element) : std::ssize(table);
      if (!value) return std::nullopt;
      array.elements.push_back(*value);
      table.push_back(element);
    }
  }
  return transformed(interpret(node, arrays, {}).elements,
                     [&](const Scalar& place) { return table[std::get<int64_t>(place)]; });
}

std::optional<Elements> fold_to_one(const Node& node, Opcode combiner) {
  const std::optional<Elements> elements = elements_of(node.inputs[0]);
  if (!elements || product(node.shape) != 1 || is_float(node.type)) return std::nullopt;
  const Node step{Elementwise{combiner}, node.type, {}, node.inputs};
  std::optional<Element> total;
  for (const Element& element : *elements) {
    total = total ? apply_to_elements(step, {*total, element}) : element;
    if (!total) break;
  }
  return total ? std::optional(Elements{*total}) : std::nullopt;
}

bool has_constant_attributes(const Node& node) {
  for (const Field& field : fields_of(node.op)) {
    if (!std::ranges::all_of(field.elements, [](auto& e) { return to_scalar(e).has_value(); })) {
      return false;
    }
  }
  return true;
}

std::optional<Elements> fold_elements(const Node& node) {
  if (node.is<Elementwise>()) return node.is(Opcode::Copy) ? std::nullopt : fold_elementwise(node);
  if (const auto* op = node.as<Reduce>()) return fold_to_one(node, op->combiner);
  if (node.is<Reshape, Broadcast, Transpose, Slice, Unfold>()) {
    const Elements& elements = node.inputs[0]->as<Literal>()->elements;
    if (elements.size() == 1) return elements;
  }
  if (!is_small(node.shape) || !has_constant_attributes(node)) return std::nullopt;
  if (node.is<Iota>()) return transformed(interpret(node, {}, {}).elements, to_element);
  if (node.is<Reshape, Broadcast, Transpose, Slice, Pad, Concat, Unfold, Gather, Scatter>()) {
    return fold_movement(node);
  }
  return std::nullopt;
}

}  // namespace

Value fold(const Node& node, Graph& graph) {
  if (node.is_source() || node.is_flow()) return {};
  const auto is_known = [](Value x) { return x->is<Literal, Iota>(); };
  if (!std::ranges::all_of(node.inputs, is_known)) return {};
  Node known = node;
  for (Value& input : known.inputs) {
    // An Iota stays what it is for as long as it can: in a Gather it shows a contiguous load.
    if (input->is<Iota>()) {
      if (const auto elements = fold_elements(*input)) {
        input = literal(graph, input->type, input->shape, *elements);
      }
    }
    if (!input->is<Literal>()) return {};
  }
  std::optional<Elements> elements = fold_elements(known);
  return elements ? literal(graph, node.type, node.shape, *std::move(elements)) : Value();
}

}  // namespace ingot::ir
