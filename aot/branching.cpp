#include "aot/branching.h"

#include "ir/flow.h"
#include "ir/vocabulary/flow.h"
#include "support/error.h"

namespace ingot::aot {
namespace {

/// Whether the condition holds, if that is a constant or follows from the branches around.
std::optional<bool> truth_here(const Graph& graph, const Sym& condition) {
  if (condition.is_constant()) return condition != 0;
  for (Value scope = graph.scope(); scope; scope = scope->scope) {
    const auto* op = scope->as<flow::Branch>();
    if (op != nullptr && op->condition == condition) return true;
    if (op != nullptr && op->condition == 1 - condition) return false;
  }
  return std::nullopt;
}

/// A literal that means the same in every scope.
bool is_timeless(Value x) {
  const auto is_early = [](const Element& element) {
    return !std::holds_alternative<Sym>(element) || !is_data_dependent(std::get<Sym>(element));
  };
  return x->is<Literal>() && is_small(x->shape) &&
         std::ranges::all_of(x->as<Literal>()->elements, is_early);
}

class Side {
 public:
  Side(Graph& graph, const Sym& condition, const Arm& arm)
      : graph_(graph),
        condition_(condition),
        scope_(graph.add(
            {flow::Branch{condition, static_cast<int64_t>(graph.size())}, DType::Bool, {}, {}})),
        results_(within([&] { return transformed(arm(), without_lists); })) {}

  [[nodiscard]] const Values& results() const { return results_; }

  /// As an input of a Merge. A source has no scope, but its sizes may make sense only in this one.
  [[nodiscard]] Value leaving(Value x) const {
    return x->is<Literal, Iota>() ? within([&] { return Values{unary(Opcode::Copy, x)}; })[0] : x;
  }

  /// For readers that run under the same condition.
  [[nodiscard]] Value exported(Value x) const {
    return with_tensors(x, [&](Value tensor) {
      // A Merge may be there only under a condition of its own, and stays as it is.
      if (tensor->scope != scope_ || tensor->is<flow::Merge>()) return tensor;
      return graph_.add({flow::Merge{condition_}, tensor->type, tensor->shape, {tensor}});
    });
  }

 private:
  [[nodiscard]] Values within(const Arm& arm) const {
    graph_.set_scope(scope_);
    Values results = arm();
    graph_.set_scope(scope_->scope);
    return results;
  }

  Graph& graph_;
  Sym condition_;
  Value scope_;
  Values results_;
};

class Merger {
 public:
  Merger(Graph& graph, const Sym& condition, const Arm& then, const Arm& otherwise)
      : graph_(graph),
        condition_(condition),
        then_(graph, condition, then),
        otherwise_(graph, 1 - condition, otherwise) {}

  Values results() {
    check(then_.results().size() == otherwise_.results().size(),
          "its branches differ in their number of results");
    return transformed(count_up(0, std::ssize(then_.results())), [&](int64_t i) {
      return merge(then_.results()[i], otherwise_.results()[i]);
    });
  }

 private:
  Value merge(Value a, Value b) {
    check(a->type == b->type, "one branch gives {}, but the other {}", a, b);
    if (a == b) return a;
    if (is_optional(a) || is_optional(b)) {
      const Values parts = merge_parts(as_optional(a), as_optional(b));
      return optional_of(parts[0], parts[1]);
    }
    check(is_sequence(a) == is_sequence(b), "one branch gives {}, but the other {}", a, b);
    if (is_sequence(a)) {
      const Values parts = merge_parts(a, b);
      return sequence_of({parts[0], parts[1], std::max(packed(a).rank, packed(b).rank)});
    }
    // Lists of sizes stay literals, since a Reshape takes its rank from their length.
    const bool are_sizes = is_timeless(a) && is_timeless(b) && !is_float(a->type);
    if (is_either(a) || is_either(b) || a->rank() != b->rank() ||
        (are_sizes && a->rank() == 1 && a->shape != b->shape)) {
      return one_of(condition_, then_.exported(a), otherwise_.exported(b));
    }
    if (are_sizes && a->shape == b->shape)
      return where(literal(graph_, DType::Bool, {}, {condition_}), a, b);
    return merge_tensors(a, b);
  }

  Values merge_parts(Value a, Value b) {
    return transformed(count_up(0, 2), [&](int64_t i) {
      const Value x = a->inputs[i];
      const Value y = b->inputs[i];
      return is_sequence(a) ? merge_tensors(x, y) : merge(x, y);
    });
  }

  Value merge_tensors(Value a, Value b) {
    const Values inputs{then_.leaving(a), otherwise_.leaving(b)};
    const Shape shape = transformed(count_up(0, a->rank()), [&](int64_t axis) {
      return a->dim(axis) == b->dim(axis)
                 ? a->dim(axis)
                 : graph_.new_size(graph_.size(), fmt::format("_{}", axis));
    });
    return graph_.add({flow::Merge{condition_}, a->type, shape, inputs});
  }

  Graph& graph_;
  Sym condition_;
  Side then_;
  Side otherwise_;
};

/// An arm that cannot be added fails the runs that would take it, rather than the build.
Values branch_as_far_as_possible(Graph& graph, const Sym& condition,
                                 const std::array<Arm, 2>& arms) {
  if (truth_here(graph, condition)) return branch(graph, condition, arms[0], arms[1]);
  std::optional<size_t> unfinished;
  const auto watched = [&](size_t which) -> Arm {
    return [&, which] {
      unfinished = which;
      Values results = arms[which]();
      unfinished.reset();
      return results;
    };
  };
  const Graph::Mark mark = graph.mark();
  try {
    return branch(graph, condition, watched(0), watched(1));
  } catch (const Error& error) {
    if (error.fault() != Fault::Argument || !unfinished) throw;
    graph.undo(mark);
    graph.require(unfinished == 0 ? 1 - condition : condition, error.what());
    return arms[1 - *unfinished]();
  }
}

int64_t highest_rank(Value x) {
  return is_either(x) ? std::max(highest_rank(x->inputs[0]), highest_rank(x->inputs[1]))
                      : x->rank();
}

}  // namespace

Values branch(Graph& graph, const Sym& condition, const Arm& then, const Arm& otherwise) {
  if (const std::optional<bool> holds = truth_here(graph, condition))
    return *holds ? then() : otherwise();
  return Merger(graph, condition, then, otherwise).results();
}

Values for_each_alternative(Graph& graph, const Values& inputs,
                            const std::function<Values(const Values&)>& use) {
  const auto found = std::ranges::find_if(inputs, [](Value x) { return x && is_either(x); });
  if (found == inputs.end()) return use(inputs);

  const auto arm = [&](size_t which) -> Arm {
    return [&, which] {
      Values chosen = inputs;
      std::ranges::replace(chosen, *found, (*found)->inputs[which]);
      return for_each_alternative(graph, chosen, use);
    };
  };
  return branch_as_far_as_possible(graph, (*found)->as<Compound>()->detail, {arm(0), arm(1)});
}

Value for_each_index(Graph& graph, const Sym& index, int64_t count,
                     const std::function<Value(int64_t)>& use) {
  if (count == 1) return use(0);
  const Arm last = [&] { return Values{use(count - 1)}; };
  const Arm earlier = [&] { return Values{for_each_index(graph, index, count - 1, use)}; };
  return branch_as_far_as_possible(graph, equal(index, count - 1), {last, earlier})[0];
}

std::pair<Value, Sym> in_one_rank(Value x) {
  if (!is_either(x)) return {x, 0};
  const int64_t rank = highest_rank(x);
  const Values results = for_each_alternative(*x->graph, {x}, [&](const Values& chosen) -> Values {
    const Value y = chosen[0];
    const Shape ones(rank - y->rank(), 1);
    return {unary(Opcode::Copy, reshape(y, concatenated(ones, y->shape))),
            size_value(*x->graph, std::ssize(ones))};
  });
  return {results[0], measured_count(results[1])};
}

}  // namespace ingot::aot
