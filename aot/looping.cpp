#include "aot/looping.h"

#include <set>

#include "aot/branching.h"
#include "aot/measuring.h"
#include "ir/flow.h"
#include "support/error.h"

namespace ingot::aot {
namespace {

/// Each loop may add its body several times, and so that of a loop within it.
constexpr int64_t kDeepestLoop = 8;

/// What all the values in one slot have room for.
struct Form {
  bool is_optional = false;
  int64_t item_rank = -1;

  bool operator==(const Form&) const = default;

  [[nodiscard]] Form with_room_for(Value x) const {
    if (aot::is_optional(x)) return Form{true, item_rank}.with_room_for(x->inputs[1]);
    return {is_optional, is_sequence(x) ? std::max(item_rank, packed(x).rank) : item_rank};
  }

  [[nodiscard]] Value shape(Value x) const {
    if (is_optional) {
      x = as_optional(x);
      return optional_of(x->inputs[0], Form{false, item_rank}.shape(x->inputs[1]));
    }
    return is_sequence(x) ? sequence_of({packed(x).elements, packed(x).shapes, item_rank}) : x;
  }
};

Value of_fixed_rank(Value x) {
  const auto [tensor, padding] = in_one_rank(x);
  if (padding != 0)
    fail(Fault::Unsupported, "a trip gives a tensor whose rank varies: give it one rank");
  return tensor;
}

/// Starts from the guess that nothing changes from trip to trip, and tries again until it is right.
class LoopBuilder {
 public:
  LoopBuilder(Graph& graph, const Sym& limit, const Values& first, const LoopBody& body)
      : graph_(graph),
        limit_(limit),
        first_(first),
        body_(body),
        forms_(transformed(first, [](Value x) { return Form().with_room_for(x); })) {}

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

  [[nodiscard]] Values in_forms(const Values& values) const {
    return transformed(count_up(0, std::ssize(values)),
                       [&](int64_t i) { return forms_[i].shape(values[i]); });
  }

  static Values all_tensors(const Values& values) {
    Values tensors;
    for (const Value value : values) tensors = concatenated(std::move(tensors), tensors_of(value));
    return tensors;
  }

  static Values rebuilt(const Values& like, const Values& tensors) {
    auto next = tensors.begin();
    return transformed(like,
                       [&](Value x) { return with_tensors(x, [&](Value) { return *next++; }); });
  }

  [[nodiscard]] Sym new_size(int64_t axis) const {
    return late_size(graph_.size(), text("_{}", axis));
  }

  std::optional<Values> attempt() {
    const Values first = in_forms(first_);
    const Values starts = all_tensors(first);
    const Sym number = late_size(graph_.size());
    const Value loop = graph_.add({flow::Loop{number, limit_}, DType::Bool, {}, starts});
    graph_.set_scope(loop);
    const Values carried = carry(loop);
    Trip trip = body_(number, rebuilt(first, carried));
    check(trip.carried.size() == first.size(), "its body carries {} values, but it starts with {}",
          trip.carried.size(), first.size());
    trip.carried = transformed(trip.carried, of_fixed_rank);
    trip.stacked = transformed(trip.stacked, of_fixed_rank);
    if (widen_forms(trip.carried)) return std::nullopt;
    const Values next = all_tensors(in_forms(trip.carried));
    check(next.size() == carried.size() && all_tensors(trip.stacked) == trip.stacked,
          "its body gives a sequence or an optional where it needs a tensor, or the reverse");
    const Value end = graph_.add({flow::Repeat{trip.goes_on},
                                  DType::Bool,
                                  {},
                                  concatenated(concatenated({loop}, next), trip.stacked)});
    if (free_changing_axes(carried, next)) return std::nullopt;

    graph_.set_scope(loop->scope);
    const Values finals = finish(end, carried, trip.goes_on == 1 ? max(limit_, 0) : number);
    Values results = rebuilt(first, finals);
    for (size_t i = 0; i < results.size(); ++i) {
      if (forms_[i].is_optional && !is_optional(trip.carried[i]))
        results[i] = content_of(results[i]);
    }
    return concatenated(std::move(results), part(finals, std::ssize(carried), std::ssize(finals)));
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
        shape.push_back(is_late(size) ? new_size(std::ssize(shape)) : size);
      return graph_.add({flow::Final{slot}, item->type, shape, {end}});
    });
  }

  // Each of these gives whether it changed the guess.

  bool widen_forms(const Values& next) {
    const std::vector<Form> before = forms_;
    for (size_t i = 0; i < forms_.size(); ++i) forms_[i] = forms_[i].with_room_for(next[i]);
    if (forms_ != before) free_.clear();
    return forms_ != before;
  }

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
  std::vector<Form> forms_;
  std::set<Axis> free_;  ///< Those whose size changes.
  std::set<Axis> empty_;
};

}  // namespace

Values repeat(Graph& graph, const Sym& limit, const Values& first, const LoopBody& body) {
  int64_t depth = 0;
  for (Value scope = graph.scope(); scope; scope = scope->scope)
    depth += scope->is<flow::Loop>() ? 1 : 0;
  if (depth >= kDeepestLoop) fail(Fault::Unsupported, "loops lie over {} deep", kDeepestLoop);
  return LoopBuilder(graph, limit, first, body).build();
}

Values count_through(Graph& graph, const Sym& count, const Values& first, const LoopBody& body) {
  constexpr int64_t kMostWrittenOut = 4;
  if (!count.is_constant() || count.constant() < 1 || count.constant() > kMostWrittenOut)
    return repeat(graph, count, first, body);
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

}  // namespace ingot::aot
