#include "aot/passes/optimize.h"

#include "aot/passes/raise_attention.h"
#include "aot/passes/raise_norms.h"
#include "support/log.h"

namespace ingot::aot {

ir::Graph optimize(const ir::Graph& graph) {
  ir::Graph result = raise_norms(graph);
  result = raise_attention(result);
  log(LogLevel::Debug, "after the passes:\n{}", result);
  return result;
}

}  // namespace ingot::aot
