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

/// Nothing unless each trip is small, is known to be made, and gives plain tensors like the first.
std::optional<Values> written_out(Graph& graph, int64_t trips, Values carried,
                                  const LoopBody& body) {
  constexpr size_t kMostNodesInTrip = 256;
  const auto are_plain = [](const Values& values) {
    return std::ranges::none_of(values, [](Value x) { return x->is<Compound>(); });
  };
  const auto fits = [](Value item, const Values& stack) {
    return stack.empty() || unsqueeze(item, 0)->shape == stack[0]->shape;
  };
  const auto have_one_type = [](Value a, Value b) { return a->type == b->type; };
  std::vector<Values> stacks;
  for (int64_t number = 0; number < trips; ++number) {
    const size_t before = graph.size();
    const Trip trip = body(number, carried);
    stacks.resize(trip.stacked.size());
    if (graph.size() > before + kMostNodesInTrip || (trip.goes_on != 1 && number + 1 < trips) ||
        !are_plain(concatenated(trip.carried, trip.stacked)) ||
        !std::ranges::equal(trip.carried, carried, have_one_type) ||
        !std::ranges::equal(trip.stacked, stacks, fits))
      return std::nullopt;
    carried = trip.carried;
    for (size_t i = 0; i < stacks.size(); ++i) stacks[i].push_back(unsqueeze(trip.stacked[i], 0));
  }
  for (const Values& stack : stacks) carried.push_back(concat(stack, 0));
  return carried;
}

}  // namespace

Values repeat_any(Graph& graph, const Sym& limit, const Values& first, const LoopBody& body,
                  bool is_innermost) {
  if (is_innermost && is_written_out(limit)) {
    const Graph::Mark mark = graph.mark();
    if (std::optional<Values> results = written_out(graph, limit.constant(), first, body))
      return *std::move(results);
    graph.undo(mark);
  }
  return CompoundLoop(first, body).build(graph, limit);
}

}  // namespace ingot::aot
