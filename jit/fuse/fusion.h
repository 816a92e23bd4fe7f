// Epilogue fusion. An anchor is a node with loops of its own: a product, attention, a reduction, a
// norm or a composite operation. Its group is all that can be finished from each of its results
// while that is still in a register, found by carrying the result's index forward through the nodes
// after it. A norm's group may also total its rows, in further passes over them, and a
// product's small blocks of its results.
#pragma once

#include "codegen/spec/kernel.h"
#include "jit/lower/lower.h"
#include "jit/lower/passes.h"

namespace ingot::jit {

bool is_anchor(Value node);

/// An element of a member that one step of the anchor's loops makes.
struct Site {
  static constexpr int kOutside = -1;

  Place place;
  std::vector<int> sources;  ///< For each of the member's inputs, which of its sites this uses.
};

struct Member {
  Value value;
  /// As the loops run, these cover every element once. A Scatter's are those of its updates.
  std::vector<Site> sites;
};

struct Group {
  /// One for each axis of the anchor; of a Reduce's input; or of a product's [batch, m, n].
  codegen::Loops loops;
  /// The anchor is first. It has two sites if the group combines pairs of its columns, as gated
  /// activations and rotary embeddings do, or if its results come in pairs. Each step of the loops
  /// then makes both.
  std::vector<Member> members;
  int64_t pair_distance = 0;
  int64_t totalled_columns = 0;  ///< See MatrixProduct.

  [[nodiscard]] Value anchor() const { return members.front().value; }
  /// The column that a step of the loop over columns makes, for part 0 or 1.
  [[nodiscard]] Sym column(const Sym& step, const Sym& part) const;
};

/// In the order of their anchors.
std::vector<Group> find_groups(const Lowered& lowered, const NodeMap<Variance>& variance);

/// A loop over each axis. Their names are not those of any size.
codegen::Loops loops_over(const Shape& shape);
Syms indices_of(const codegen::Loops& loops);

// Prologue fusion. A norm of one row is far less work than a launch, so the product that alone
// reads it computes it in each block, while its weights are on their way.

/// The norm's group, for its own anchor and for the product's. Its last member is the row.
NodeMap<const Group*> find_prologues(const Lowered& lowered, const std::vector<Group>& groups,
                                     const NodeMap<Variance>& variance,
                                     const codegen::Target& target);

}  // namespace ingot::jit
