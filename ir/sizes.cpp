#include "ir/sizes.h"

#include "ir/flow.h"
#include "ir/tensor.h"
#include "support/error.h"

namespace ingot::ir {

void check_input_shape(Value input, const Ints& shape) {
  const auto fits = [](const Sym& size, int64_t given) {
    return given >= size.range().low && given <= size.range().high;
  };
  if (!std::ranges::equal(input->shape, shape, fits)) {
    fail(Fault::Argument, "the input '{}' must have the shape {}, but was given [{}]",
         input->as<Input>()->name, input->shape, join(shape));
  }
  element_count(shape);
}

SymValues bind_sizes(const Graph& graph, const std::vector<Ints>& input_shapes) {
  SymValues sizes;
  Names dynamic_inputs;
  for (size_t i = 0; i < graph.inputs().size(); ++i) {
    const Value input = graph.inputs()[i];
    const Ints& shape = input_shapes.at(i);
    check_input_shape(input, shape);
    if (std::ranges::all_of(input->shape, &Sym::is_constant)) continue;
    dynamic_inputs.push_back(text("'{}' is [{}]", input->as<Input>()->name, join(shape)));
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (const Atom* symbol = input->shape[axis].as_atom()) sizes[symbol->name] = shape[axis];
    }
  }
  const auto require = [&](const Constraint& constraint) {
    if (const std::optional<std::string> reason = violation(constraint, sizes)) {
      fail(Fault::Argument, "the inputs' shapes do not fit the model ({}). {}",
           join(dynamic_inputs), *reason);
    }
  };
  std::ranges::for_each(graph.constraints(), require);
  for (const Value node : graph.flow()) {
    if (!is_settled_early(node)) break;
    if (const auto* op = node->as<flow::Measure>()) {
      assign(*op, compute_on_host(host_arithmetic(node->inputs[0]), sizes), sizes);
    } else {
      require(*node->as<Constraint>());
    }
  }
  return sizes;
}

SymValues bind_named_sizes(const Graph& graph, const std::map<std::string, Ints>& shapes) {
  for (const auto& [name, shape] : shapes)
    check_input_shape(graph.inputs()[graph.input_index(name)], shape);
  return bind_sizes(
      graph, transformed(graph.inputs(), [&](Value input) {
        const std::string& name = input->as<Input>()->name;
        if (shapes.contains(name)) return shapes.at(name);
        check(std::ranges::all_of(input->shape, &Sym::is_constant),
              "the input '{}' is {}: give its shape, as NAME=1x3x224x224", name, input);
        return transformed(input->shape, [](const Sym& size) { return size.constant(); });
      }));
}

}  // namespace ingot::ir
