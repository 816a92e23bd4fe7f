// How passes work: they copy a graph node by node, and put something else in place of some.
#pragma once

#include "ir/graph.h"

namespace ingot::ir {

class Rewriter {
 public:
  /// Gives the value in the new graph that replaces `old`, or null to keep it.
  using Rule = std::function<Value(Value old, Rewriter& rewriter)>;

  /// The new graph's version of a node that came earlier.
  Value operator()(Value old) const { return old ? replacements_[old] : old; }
  /// The readers of a node in the old graph.
  [[nodiscard]] const Values& users(Value old) const { return users_[old]; }
  /// `old`, unchanged but for its inputs.
  Value copy(Value old);
  /// The new graph.
  Graph& graph() { return result_; }

  friend Graph rewrite(const Graph& old, const Rule& rule);

 private:
  explicit Rewriter(const Graph& old) : users_(find_users(old)), replacements_(old) {}
  void inherit_origins(const Values& old_nodes);

  NodeMap<Values> users_;
  NodeMap<Value> replacements_;
  Graph result_;
};

Graph rewrite(const Graph& old, const Rewriter::Rule& rule);

/// Without its inputs.
Node with_sizes_replaced(const Node& node, const Replacement& replacement);

/// A graph that has no flow, with every size in it replaced, and simplified anew. It keeps no
/// constraints: the original's must hold for the sizes that it is used with.
Graph specialize(const Graph& old, const Replacement& replacement);

}  // namespace ingot::ir
