#include "ir/passes/raise.h"

#include "support/log.h"

namespace ingot::ir {

Graph raise_operations(const Graph& graph) {
  Graph result = raise_norms(graph);
  result = raise_attention(result);
  log(LogLevel::Debug, "after the passes:\n{}", result);
  return result;
}

}  // namespace ingot::ir
