#include "jit/lower/passes.h"

namespace ingot::jit {
namespace {

bool depends_on_sizes(Value node) {
  for (const Field& field : fields_of(node->op)) {
    for (const Element& element : field.elements) {
      const auto* size = std::get_if<Sym>(&element);
      if (size != nullptr && !size->is_constant()) return true;
    }
  }
  return !std::ranges::all_of(node->shape, &Sym::is_constant);
}

}  // namespace

NodeMap<Variance> find_variance(const Graph& graph) {
  NodeMap<Variance> variance(graph);
  for (const Value node : graph.live_nodes()) {
    if (node->is<Weight>()) variance[node] = Variance::Weights;
    if (node->is<Input>() || node->is_flow() || depends_on_sizes(node))
      variance[node] = Variance::Varies;
    for (const Value input : node->inputs)
      variance[node] = std::max(variance[node], variance[input]);
  }
  return variance;
}

}  // namespace ingot::jit
