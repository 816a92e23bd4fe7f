// All that knows of older versions of the engine's format. Each step is from one version to the
// next.
#include <bit>
#include <charconv>
#include <set>

#include "ir/engine/engine.h"
#include "ir/passes/raise.h"
#include "ir/passes/rewrite.h"

namespace ingot::ir {
namespace {

/// In version 1, a Draw whose size is $N follows the context's seed if the graph has a uint64
/// scalar with the bits of the float64 −0.5 − N.
Graph with_draws_marked(const Graph& graph) {
  std::set<int64_t> words;
  for (const Value node : graph.live_nodes()) {
    const auto* literal = node->as<Literal>();
    if (literal != nullptr && node->type == DType::UInt64 && literal->elements.size() == 1)
      words.insert(std::get<Sym>(literal->elements[0]).constant());
  }
  return rewrite(graph, [&](Value old, Rewriter& rewriter) -> Value {
    const auto* draw = old->as<flow::Draw>();
    const Atom* size = draw != nullptr ? draw->count.as_atom() : nullptr;
    if (size == nullptr || !size->name.starts_with('$')) return {};
    size_t id = 0;
    std::from_chars(size->name.data() + 1, std::to_address(size->name.end()), id);
    const bool follows_seed =
        words.contains(std::bit_cast<int64_t>(-0.5 - static_cast<double>(id)));
    return rewriter.graph().add({flow::Draw{draw->count, follows_seed}, old->type, old->shape, {}});
  });
}

/// Version 1 has no composite operations, and what it spelled out in their place still runs.
Graph from_version_1(const Graph& graph) {
  return raise_attention_structure(with_draws_marked(graph));
}

}  // namespace

Graph migrate(Graph graph, uint32_t version) {
  if (version < 2) graph = from_version_1(graph);
  return graph;
}

}  // namespace ingot::ir
