#include "ir/engine.h"

#include "support/error.h"

namespace ingot::ir {

void verify(const Graph& graph, const Aliases& aliases) {
  Names taken;
  for (const auto& [output_name, input_name] : aliases) {
    const Value output = graph.outputs()[graph.output_index(output_name)].value;
    const Value input = graph.inputs()[graph.input_index(input_name)];
    check(output->type == input->type && output->shape == input->shape,
          "the output '{}', {}, cannot share the memory of the input '{}', {}", output_name, output,
          input_name, input);
    check(!contains(taken, input_name), "two outputs cannot share the input '{}'", input_name);
    taken.push_back(input_name);
  }
}

}  // namespace ingot::ir
