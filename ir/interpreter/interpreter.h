// The reference interpreter: the meaning of each operation, written as plainly as possible.
// It computes in double precision and rounds once for each node. It shares nothing with the JIT.
#pragma once

#include "ir/graph.h"
#include "ir/tensor.h"

namespace ingot::ir {

struct Array {
  Ints shape;
  std::vector<Scalar> elements;
};

Ints evaluate(const Shape& shape, const SymValues& sizes);

/// One element of an Elementwise node.
Scalar compute_element(Opcode opcode, DType operand_type, DType result_type,
                       std::span<const Scalar> operands);

/// Runs a node that is not an Input, a Weight or flow.
Array interpret(const Node& node, const std::vector<Array>& inputs, const SymValues& sizes);

/// Inputs and outputs are in the graph's order. See Draws for the seed.
std::vector<Tensor> interpret(const Graph& graph, const std::vector<Tensor>& weights,
                              const std::vector<Tensor>& inputs, uint64_t seed = 0);

}  // namespace ingot::ir
