#include <set>

#include "ir/flow.h"
#include "ir/interpreter/interpreter.h"
#include "ir/vocabulary/flow.h"
#include "support/error.h"

namespace ingot::ir {
namespace {

/// How far back to look.
constexpr int kDeepest = 12;

bool is_never_negative(Value x, int depth = kDeepest) {
  using enum Opcode;
  if (x->type == DType::Bool) return true;
  if (const auto* op = x->as<Literal>()) {
    return std::ranges::all_of(op->elements, [](const Element& element) {
      return std::visit(Match{[](const Sym& size) { return is_non_negative(size); },
                              [](double real) { return real >= 0; }},
                        element);
    });
  }
  const auto is_so = [&](Value input) { return depth > 0 && is_never_negative(input, depth - 1); };
  if (x->is(Max)) return std::ranges::any_of(x->inputs, is_so);
  const bool keeps_sign =
      x->is<Reshape, Slice, Broadcast, Reduce>() ||
      std::ranges::any_of(std::array{Cast, Floor, Ceil, Sqrt, Add, Mul, Div, Min},
                          [&](Opcode opcode) { return x->is(opcode); });
  return keeps_sign && std::ranges::all_of(x->inputs, is_so);
}

Sym add_measure(Value x, bool may_be_negative) {
  const flow::Measure op{x->graph->new_size(x->id),
                         may_be_negative ? x->graph->new_size(x->id, "_below") : 0};
  x->graph->add({op, DType::Bool, {}, {x}});
  return op.above - op.below;
}

Value as_integer(Value x) { return cast(reshape(x, {}), DType::Int64); }

std::optional<Sym> known_value(Value x) {
  const auto* op = x->as<Literal>();
  return op == nullptr ? std::nullopt : std::optional(std::get<Sym>(op->elements[0]));
}

/// Each loop may add its body several times, and so that of a loop within it.
constexpr int64_t kDeepestLoop = 8;

/// Starts from the guess that no size changes from trip to trip, and tries again until it is right.
class LoopBuilder {
 public:
  LoopBuilder(Graph& graph, const Sym& limit, const Values& first, const LoopBody& body)
      : graph_(graph), limit_(limit), first_(first), body_(body) {}

  Values build() && {
    for (const Graph::Mark mark = graph_.mark();; graph_.undo(mark)) {
      try {
        if (std::optional<Values> results = attempt()) return *std::move(results);
      } catch (const Error& error) {
        // A branch may read what is empty only on the trips that do not take it.
        if (error.fault() != Fault::Argument || !free_empty_axes()) throw;
      }
    }
  }

 private:
  using Axis = std::pair<size_t, int64_t>;  ///< Of one of the tensors that are carried.

  [[nodiscard]] Sym new_size(int64_t axis) const {
    return graph_.new_size(graph_.size(), fmt::format("_{}", axis));
  }

  std::optional<Values> attempt() {
    const Sym number = graph_.new_size(graph_.size());
    const Value loop = graph_.add({flow::Loop{number, limit_}, DType::Bool, {}, first_});
    graph_.set_scope(loop);
    const Values carried = carry(loop);
    const Trip trip = body_(number, carried);
    const Value end = graph_.add({flow::Repeat{trip.goes_on},
                                  DType::Bool,
                                  {},
                                  concatenated(concatenated({loop}, trip.carried), trip.stacked)});
    if (free_changing_axes(carried, trip.carried)) return std::nullopt;
    graph_.set_scope(loop->scope);
    return finish(end, carried, trip.goes_on == 1 ? max(limit_, 0) : number);
  }

  Values carry(Value loop) {
    empty_.clear();
    return transformed(count_up(0, std::ssize(loop->inputs)), [&](int64_t slot) {
      Shape shape = loop->inputs[slot]->shape;
      for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
        if (free_.contains({slot, axis})) shape[axis] = new_size(axis);
        if (shape[axis] == 0) empty_.emplace(slot, axis);
      }
      return graph_.add({flow::Carried{slot}, loop->inputs[slot]->type, shape, {loop}});
    });
  }

  Values finish(Value end, const Values& carried, const Sym& trips) {
    return transformed(count_up(0, std::ssize(end->inputs) - 1), [&](int64_t slot) {
      const Value item = end->inputs[slot + 1];
      if (slot < std::ssize(carried))
        return graph_.add({flow::Final{slot}, item->type, carried[slot]->shape, {end}});
      Shape shape{trips};
      for (const Sym& size : item->shape)
        shape.push_back(is_data_dependent(size) ? new_size(std::ssize(shape)) : size);
      return graph_.add({flow::Final{slot}, item->type, shape, {end}});
    });
  }

  // Each of these gives whether it changed the guess.

  bool free_changing_axes(const Values& carried, const Values& next) {
    const size_t before = free_.size();
    for (size_t slot = 0; slot < carried.size(); ++slot) {
      for (int64_t axis = 0; axis < carried[slot]->rank(); ++axis) {
        if (carried[slot]->dim(axis) != next[slot]->dim(axis)) free_.emplace(slot, axis);
      }
    }
    return free_.size() > before;
  }

  bool free_empty_axes() {
    const size_t before = free_.size();
    free_.merge(empty_);
    return free_.size() > before;
  }

  Graph& graph_;
  const Sym& limit_;
  const Values& first_;
  const LoopBody& body_;
  std::set<Axis> free_;  ///< Those whose size changes.
  std::set<Axis> empty_;
};

}  // namespace

Sym measured(Value x) {
  x = as_integer(x);
  const std::optional<Sym> known = known_value(x);
  return known ? *known : add_measure(x, !is_never_negative(x));
}

Sym measured_count(Value x) {
  x = as_integer(x);
  const std::optional<Sym> known = known_value(x);
  return known ? max(*known, 0) : add_measure(x, false);
}

Sym is_any_true(Value flags) {
  const Value any = reduce(Opcode::Max, cast(flags, DType::UInt8), count_up(0, flags->rank()));
  return min(measured_count(any), 1);
}

Sym abbreviated(Graph& graph, const Sym& size) {
  const bool is_brief =
      size.is_constant() || (size.as_atom() != nullptr && size.as_atom()->is_variable());
  return is_brief ? max(size, 0) : add_measure(size_value(graph, size), false);
}

bool is_any_number(const Sym& number) {
  return number.range().low <= -kLargestSize / 2 && is_data_dependent(number);
}

Values repeat(Graph& graph, const Sym& limit, const Values& first, const LoopBody& body) {
  int64_t depth = 0;
  for (Value scope = graph.scope(); scope; scope = scope->scope)
    depth += scope->is<flow::Loop>() ? 1 : 0;
  if (depth >= kDeepestLoop) fail(Fault::Unsupported, "loops lie over {} deep", kDeepestLoop);
  return LoopBuilder(graph, limit, first, body).build();
}

bool is_written_out(const Sym& count) {
  constexpr int64_t kMostWrittenOut = 4;
  return count.is_constant() && count.constant() >= 1 && count.constant() <= kMostWrittenOut;
}

Values count_through(Graph& graph, const Sym& count, const Values& first, const LoopBody& body) {
  if (!is_written_out(count)) return repeat(graph, count, first, body);
  Values results = first;
  std::vector<Values> stacks;
  for (int64_t number = 0; number < count.constant(); ++number) {
    const Trip trip = body(number, results);
    results = trip.carried;
    stacks.resize(trip.stacked.size());
    for (size_t i = 0; i < stacks.size(); ++i) stacks[i].push_back(unsqueeze(trip.stacked[i], 0));
  }
  for (const Values& stack : stacks) results.push_back(concat(stack, 0));
  return results;
}

Sym doublings_to(Graph& graph, const Sym& size) {
  const Sym brief = abbreviated(graph, size);
  Sym count;
  for (int64_t power = 1; power < kLargestSize; power *= 2)
    count = count + non_negative(brief - power - 1);
  return abbreviated(graph, count);
}

Value power_of_two(Graph& graph, const Sym& exponent) {
  return elementwise(Opcode::ShiftLeft, {size_value(graph, 1), size_value(graph, exponent)});
}

}  // namespace ingot::ir
