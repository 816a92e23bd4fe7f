#include "jit/lower/passes.h"

#include "ir/passes/rewrite.h"
#include "ir/vocabulary/ops.h"
#include "jit/lower/formula.h"

namespace ingot::jit {
namespace {

/// So that each sibling's columns start a whole vector.
constexpr int64_t kColumnUnit = 8;

struct Sibling {
  Value product;
  Value weights;
  Value bias;    ///< May be null.
  Value result;  ///< The product, with its bias.
};

using Family = std::vector<Sibling>;

/// Siblings share their first matrix, and the way that their weights are stored.
Digest family_of(Value product) {
  return Hasher().add(product->inputs[0]->id).add(quantization_of(product->inputs[1])).digest();
}

class Merger {
 public:
  explicit Merger(const Graph& graph) : variance_(find_variance(graph)), users_(find_users(graph)) {
    for (const Value node : graph.live_nodes()) {
      if (const std::optional<Sibling> sibling = as_sibling(node)) {
        families_[family_of(node)].push_back(*sibling);
        products_[sibling->result->id] = node;
      }
    }
  }

  Value operator()(Value old, Rewriter& rewriter) const {
    const auto found = products_.find(old->id);
    if (found == products_.end()) return {};
    const Value a = found->second->inputs[0];
    const Family& family = families_.at(family_of(found->second));
    if (family.size() == 1) return {};
    Sym start;
    for (auto next = family.begin(); next->result != old; ++next)
      start = start + next->result->dim(-1);
    return slice(merged(rewriter(a), family, rewriter.graph()), old->rank() - 1, start,
                 old->dim(-1));
  }

 private:
  /// What `x` repeats, if that is made of weights and has only its last `rank` dimensions.
  [[nodiscard]] Value repeated_weights(Value x, int64_t rank) const {
    const Value source = x->is<Broadcast>() ? x->inputs[0] : x;
    const bool fits = product(part(source->shape, 0, x->rank() - rank)) == 1 &&
                      std::equal(x->shape.end() - rank, x->shape.end(), source->shape.end() - rank);
    return fits && variance_[source] == Variance::Weights ? source : Value();
  }

  [[nodiscard]] std::optional<Sibling> as_sibling(Value node) const {
    if (!node->is<MatMul>() || !is_float(node->type)) return std::nullopt;
    Sibling sibling{node, repeated_weights(node->inputs[1], 2), {}, node};
    if (!sibling.weights || node->dim(-1).divisor() % kColumnUnit != 0) return std::nullopt;
    const Value user = users_[node].front();
    if (users_[node].size() == 1 && user && user->is(Opcode::Add)) {
      sibling.bias = repeated_weights(user->inputs[user->inputs[0] == node ? 1 : 0], 1);
      if (sibling.bias) sibling.result = user;
    }
    return sibling;
  }

  /// A later sibling's weights are not in the new graph yet.
  static Value clone(Value old, Graph& graph, std::map<int, Value>& clones) {
    if (const auto found = clones.find(old->id); found != clones.end()) return found->second;
    const Values inputs =
        transformed(old->inputs, [&](Value x) { return clone(x, graph, clones); });
    return clones[old->id] = graph.add({old->op, old->type, old->shape, inputs});
  }

  static Value merged(Value a, const Family& family, Graph& graph) {
    std::map<int, Value> clones;
    Values weights;
    Values biases;
    for (const Sibling& sibling : family) {
      const Sym& columns = sibling.product->dim(-1);
      weights.push_back(
          reshape(clone(sibling.weights, graph, clones), {sibling.weights->dim(-2), columns}));
      biases.push_back(sibling.bias ? reshape(clone(sibling.bias, graph, clones), {columns})
                                    : filled(graph, a->type, {columns}, 0.0));
    }
    const Value y = matmul(a, concat(weights, 1));
    for (const Sibling& sibling : family) graph.add_origins(y, sibling.product->origins);
    const auto has_bias = [](const Sibling& sibling) { return bool(sibling.bias); };
    return std::ranges::any_of(family, has_bias) ? y + concat(biases, 0) : y;
  }

  NodeMap<Variance> variance_;
  NodeMap<Values> users_;
  std::unordered_map<Digest, Family> families_;
  std::map<int, Value> products_;  ///< By result.
};

}  // namespace

Graph merge_siblings(const Graph& graph) {
  const Merger merger(graph);
  return rewrite(graph, std::cref(merger));
}

}  // namespace ingot::jit
