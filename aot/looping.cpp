#include "aot/looping.h"

#include "aot/branching.h"
#include "support/error.h"

namespace ingot::aot {
namespace {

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

Values all_tensors(const Values& values) {
  Values tensors;
  for (const Value value : values) tensors = concatenated(std::move(tensors), tensors_of(value));
  return tensors;
}

Values rebuilt(const Values& like, const Values& tensors) {
  auto next = tensors.begin();
  return transformed(like,
                     [&](Value x) { return with_tensors(x, [&](Value) { return *next++; }); });
}

/// Carries the tensors that values are made of. It starts from the guess that each slot keeps its
/// form, and tries again until that is right.
class CompoundLoop {
 public:
  CompoundLoop(const Values& first, const LoopBody& body)
      : first_(first),
        body_(body),
        forms_(transformed(first, [](Value x) { return Form().with_room_for(x); })) {}

  Values build(Graph& graph, const Sym& limit) && {
    for (const Graph::Mark mark = graph.mark();; graph.undo(mark)) {
      try {
        return attempt(graph, limit);
      } catch (const FormsChanged&) {
        continue;
      }
    }
  }

 private:
  struct FormsChanged : std::exception {};

  [[nodiscard]] Values in_forms(const Values& values) const {
    return transformed(count_up(0, std::ssize(values)),
                       [&](int64_t i) { return forms_[i].shape(values[i]); });
  }

  Values attempt(Graph& graph, const Sym& limit) {
    const Values first = in_forms(first_);
    const Values starts = all_tensors(first);
    Trip trip;
    const Values finals =
        repeat(graph, limit, starts, [&](const Sym& number, const Values& carried) {
          trip = add_trip(number, rebuilt(first, carried));
          const Values next = all_tensors(in_forms(trip.carried));
          check(next.size() == carried.size() && all_tensors(trip.stacked) == trip.stacked,
                "its body gives a sequence or an optional where it needs a tensor, or the reverse");
          return Trip{next, trip.stacked, trip.goes_on};
        });
    Values results = rebuilt(first, finals);
    for (size_t i = 0; i < results.size(); ++i) {
      if (forms_[i].is_optional && !is_optional(trip.carried[i]))
        results[i] = content_of(results[i]);
    }
    return concatenated(std::move(results), part(finals, std::ssize(starts), std::ssize(finals)));
  }

  Trip add_trip(const Sym& number, const Values& carried) {
    Trip trip = body_(number, carried);
    check(trip.carried.size() == carried.size(),
          "its body carries {} values, but it starts with {}", trip.carried.size(), carried.size());
    trip.carried = transformed(trip.carried, of_fixed_rank);
    trip.stacked = transformed(trip.stacked, of_fixed_rank);
    const std::vector<Form> before = forms_;
    for (size_t i = 0; i < forms_.size(); ++i) forms_[i] = forms_[i].with_room_for(trip.carried[i]);
    if (forms_ != before) throw FormsChanged();
    return trip;
  }

  const Values& first_;
  const LoopBody& body_;
  std::vector<Form> forms_;
};

}  // namespace

Values repeat_any(Graph& graph, const Sym& limit, const Values& first, const LoopBody& body) {
  return CompoundLoop(first, body).build(graph, limit);
}

}  // namespace ingot::aot
