// Local rules, applied to every node as it is added. Each keeps the result exactly.
#include <cmath>

#include "ir/graph.h"
#include "ir/vocabulary/ops.h"

namespace ingot::ir {
namespace {

bool is_zero(const Sym& size) { return size == 0; }

bool is_same(const Element& a, const Element& b) {
  const auto* real = std::get_if<double>(&a);
  return a == b && (real == nullptr || std::signbit(*real) == std::signbit(std::get<double>(b)));
}

/// Whether a cast to `wide` and back changes nothing.
bool holds_all_of(DType wide, DType narrow) {
  if (narrow == DType::Bool) return true;
  const bool same_family =
      is_float(wide) == is_float(narrow) && (is_signed_integer(wide) || !is_signed_integer(narrow));
  return same_family && size_of(wide) > size_of(narrow);
}

class Simplifier {
 public:
  Simplifier(const Node& node, Graph& graph) : node_(node), graph_(graph) {}

  Value operator()(const Literal& op) const {
    const auto is_first = [&](const Element& e) { return is_same(e, op.elements[0]); };
    if (op.elements.size() < 2 || !std::ranges::all_of(op.elements, is_first)) return {};
    return literal(graph_, node_.type, node_.shape, {op.elements[0]});
  }

  Value operator()(const Reshape& /*op*/) const {
    if (x()->shape == node_.shape) return x();
    return x()->is<Reshape>() ? with_input(x()->inputs[0]) : Value();
  }

  Value operator()(const Broadcast& /*op*/) const {
    if (x()->shape == node_.shape) return x();
    return x()->is<Broadcast>() ? with_input(x()->inputs[0]) : Value();
  }

  Value operator()(const Transpose& op) const {
    if (std::ranges::is_sorted(op.order)) return x();
    if (const auto* inner = x()->as<Transpose>()) {
      return transpose(x()->inputs[0], permuted(inner->order, op.order));
    }
    if (!x()->is<Scatter>()) return {};
    // Exporters scatter along any axis by moving it to the front and back again.
    const Values& inputs = x()->inputs;
    const auto* before = inputs[0]->as<Transpose>();
    if (before == nullptr || before->order != inverse_permutation(op.order)) return {};
    return scatter(inputs[0]->inputs[0], inputs[1],
                   permuted(part(inputs, 2, std::ssize(inputs)), op.order));
  }

  Value operator()(const Slice& op) const {
    const bool whole = x()->shape == node_.shape && std::ranges::all_of(op.starts, is_zero) &&
                       std::ranges::all_of(op.steps, [](int64_t step) { return step == 1; });
    return whole ? x() : Value();
  }

  Value operator()(const Pad& op) const {
    return x()->shape == node_.shape && std::ranges::all_of(op.before, is_zero) ? x() : Value();
  }

  Value operator()(const Concat& op) const {
    Values parts = node_.inputs;
    std::erase_if(parts, [&](Value next) { return next->dim(op.axis) == 0; });
    if (parts.size() == 1 && parts[0]->shape == node_.shape) return parts[0];
    if (parts.empty() || parts.size() == node_.inputs.size()) return {};
    return graph_.add({op, node_.type, node_.shape, parts});
  }

  Value operator()(const Reduce& /*op*/) const { return x()->shape == node_.shape ? x() : Value(); }

  Value operator()(const Elementwise& op) const {
    if (op.opcode == Opcode::Copy) return {};
    if (const Value simpler = algebra(op.opcode)) return simpler;
    return before_broadcasting(op);
  }

  Value operator()(const auto& /*op*/) const { return {}; }

 private:
  [[nodiscard]] Value x() const { return node_.inputs[0]; }
  [[nodiscard]] Value with_input(Value input) const {
    return graph_.add({node_.op, node_.type, node_.shape, {input}});
  }

  [[nodiscard]] Value algebra(Opcode opcode) const {
    const Value a = node_.inputs.front();
    const Value b = node_.inputs.back();
    const auto without = [&](double neutral) {
      if (uniform_value(b) == neutral) return a;
      return uniform_value(a) == neutral ? b : Value();
    };
    switch (opcode) {
      case Opcode::Cast:
        if (a->type == node_.type) return a;
        if (a->is(Opcode::Cast) && a->inputs[0]->type == node_.type &&
            holds_all_of(a->type, node_.type)) {
          return a->inputs[0];
        }
        return {};
      case Opcode::Add: return is_float(node_.type) ? Value() : without(0);
      case Opcode::Mul:
      case Opcode::And: return without(1);
      case Opcode::Div: return uniform_value(b) == 1 ? a : Value();
      case Opcode::Pow: return uniform_value(b) == 2 ? a * a : Value();
      case Opcode::Select:
        if (const auto test = uniform_value(a)) return node_.inputs[*test != 0 ? 1 : 2];
        return {};
      default: return {};
    }
  }

  /// Computes once what would be the same all along a dimension.
  [[nodiscard]] Value before_broadcasting(const Elementwise& op) const {
    Shape shape(node_.shape.size(), 1);
    for (const Value input : node_.inputs) {
      if (uniform_value(input)) continue;
      if (!input->is<Broadcast>()) return {};
      for (int64_t i = 0; i < node_.rank(); ++i) {
        if (input->inputs[0]->dim(i) != 1) shape[i] = node_.dim(i);
      }
    }
    if (shape == node_.shape) return {};
    const Values inputs = transformed(node_.inputs, [&](Value input) {
      if (input->is<Literal>()) return graph_.add({input->op, input->type, shape, {}});
      return graph_.add({Broadcast{}, input->type, shape, input->inputs});
    });
    const Value small = graph_.add({op, node_.type, shape, inputs});
    return graph_.add({Broadcast{}, node_.type, node_.shape, {small}});
  }

  const Node& node_;
  Graph& graph_;
};

}  // namespace

Value simplify(const Node& node, Graph& graph) {
  if (const Value folded = fold(node, graph)) return folded;
  return std::visit(Simplifier(node, graph), node.op);
}

}  // namespace ingot::ir
