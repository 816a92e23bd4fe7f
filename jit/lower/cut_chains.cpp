#include "jit/lower/passes.h"

#include "ir/passes/rewrite.h"
#include "ir/vocabulary/ops.h"
#include "jit/fuse/fusion.h"
#include "jit/lower/formula.h"

namespace ingot::jit {
namespace {

/// Shifted windows, the most that models do between two products, take a few dozen.
constexpr int64_t kMostAtoms = 256;
/// Each part is a load that every element considers, and a parameter of the kernel.
constexpr int64_t kWidestConcat = 64;

/// A part of a dynamic size needs bounds of its own, and takes as long to compile as several.
int64_t width_of_part(Value part, const Concat& op) {
  return part->dim(op.axis).is_constant() ? 1 : 8;
}

int64_t count_atoms(const Syms& syms) {
  int64_t count = 0;
  for (const Sym& sym : syms) count += length_of(sym);
  return count;
}

/// What lies between a value and the buffers that it is read from.
struct Chain {
  Syms index;  ///< Where an element of one of those ends up. The way back is about as long.
  int64_t views = 0;
  int64_t width = 0;  ///< Of the concats, nested ones too.

  [[nodiscard]] bool is_too_long() const {
    return count_atoms(index) > kMostAtoms || views >= kLongestChain || width > kWidestConcat;
  }
};

class Cutter {
 public:
  explicit Cutter(const Graph& graph) : chains_(graph) {}

  Value operator()(Value old, Rewriter& rewriter) {
    Chain& chain = chains_[old] = extended(old);
    if (!chain.is_too_long()) return {};
    chain = {any_index(old)};
    if (!is_wide_concat(old)) return copy(rewriter.copy(old));
    return join(transformed(old->inputs, std::cref(rewriter)), old->as<Concat>()->axis);
  }

 private:
  [[nodiscard]] Chain extended(Value x) const {
    Chain chain{any_index(x)};
    if (x->inputs.empty() || is_anchor(x) || x->is<Conv, Scatter, Custom>()) return chain;
    const Chain& first = chains_[x->inputs[0]];
    if (is_view(x)) chain.views = first.views + 1;
    const auto* op = x->as<Concat>();
    for (const Value input : x->inputs) {
      const int64_t width = chains_[input].width;
      chain.width = op != nullptr ? chain.width + std::max(width, width_of_part(input, *op))
                                  : std::max(chain.width, width);
      for (int64_t axis = 0; axis < std::min(x->rank(), input->rank()); ++axis) {
        const Sym& theirs = chains_[input].index[axis];
        if (count_atoms({theirs}) > count_atoms({chain.index[axis]})) chain.index[axis] = theirs;
      }
    }
    if (x->is<Reshape, Transpose>()) chain.index = place_in(x, {first.index})->index;
    return chain;
  }

  /// As a tree, so that no part's start is a sum of more sizes than a concat is wide.
  static Value join(const Values& parts, int64_t axis) {
    const int64_t count = std::ssize(parts);
    if (count <= kWidestConcat) return concat(parts, axis);
    Values groups;
    for (int64_t i = 0; i < count; i += kWidestConcat)
      groups.push_back(concat(part(parts, i, std::min(i + kWidestConcat, count)), axis));
    return join(groups, axis);
  }

  NodeMap<Chain> chains_;
};

}  // namespace

bool is_wide_concat(Value x) {
  const auto* op = x->as<Concat>();
  if (op == nullptr) return false;
  int64_t width = 0;
  for (const Value input : x->inputs) width += width_of_part(input, *op);
  return width >= kWidestConcat;
}

bool is_too_intricate(const Place& place) {
  return count_atoms(concatenated(place.index, {place.guard})) > 2 * kMostAtoms;
}

Graph cut_chains(const Graph& graph) {
  Cutter cutter(graph);
  return rewrite(graph, std::ref(cutter));
}

}  // namespace ingot::jit
