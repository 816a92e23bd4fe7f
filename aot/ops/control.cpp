// Operators that run the graphs among their attributes.

#include "aot/branching.h"
#include "aot/looping.h"
#include "aot/operators.h"
#include "aot/ops/sequences.h"
#include "ir/flow.h"
#include "ir/vocabulary/flow.h"
#include "support/error.h"

namespace ingot::aot {
namespace {

Sym truth_of(Value condition) {
  check(!condition->is<Compound>() && condition->type == DType::Bool &&
            equal(product(condition->shape), 1) != 0,
        "it needs one bool as its condition");
  return min(measured(condition), 1);
}

Values choose_branch(Call& call) {
  const auto arm = [&](const std::string& name) -> Arm {
    const Subgraph graph = call.subgraph(name, 0, call.layer().output_count);
    return [graph] { return graph.add({}); };
  };
  const Arm then = arm("then_branch");
  const Arm otherwise = arm("else_branch");
  return branch(call.graph(), truth_of(call.input(0)), then, otherwise);
}

/// For a slot of a Loop or a Scan, whose results may be sequences and optionals too.
Values inputs_from(Call& call, size_t first, size_t end) {
  Values values;
  for (size_t i = first; i < end; ++i) values.push_back(call.any_input(i));
  return values;
}

Values loop(Call& call) {
  Graph& graph = call.graph();
  const Values first = inputs_from(call, 2, call.layer().inputs.size());
  const int64_t count = std::ssize(first);
  const Subgraph body =
      call.subgraph("body", count + 2, std::max(count, call.layer().output_count) + 1);
  const Value condition = call.optional_input(1);
  Sym limit =
      call.optional_input(0) ? min(measured_count(call.input(0)), kLargestSize) : kLargestSize;
  if (condition) limit = limit * truth_of(condition);
  const auto add_trip = [&](const Sym& trip, const Values& carried) {
    const Value yes = filled(graph, DType::Bool, condition ? condition->shape : Shape(), 1.0);
    const Values results = body.add(concatenated({size_value(graph, trip), yes}, carried));
    // Without a limit either, only the body can end it.
    const bool may_stop = condition || !call.optional_input(0);
    return Trip{part(results, 1, count + 1), part(results, count + 1, std::ssize(results)),
                may_stop ? truth_of(results[0]) : 1};
  };
  return repeat_any(graph, limit, first, add_trip, body.is_innermost);
}

/// An attribute with a number for each scanned input, or for each stacked output.
Ints for_each_of(Call& call, const std::string& name, int64_t count) {
  Ints numbers = call.list(name, Ints(count, 0));
  check(std::ssize(numbers) >= count, "{} needs {} numbers", name, count);
  return numbers;
}

/// The scanned inputs and the stacked results run along their first axis.
Values scan_in_order(Call& call, const Sym& length, const Values& first, const Values& scanned) {
  const int64_t count = std::ssize(first);
  const Subgraph body = call.subgraph("body", count + std::ssize(scanned),
                                      std::max(count, call.layer().output_count));
  const auto add_trip = [&](const Sym& trip, const Values& carried) {
    const Values results = body.add(
        concatenated(carried, transformed(scanned, [&](Value x) { return row_of(x, trip); })));
    return Trip{part(results, 0, count), part(results, count, std::ssize(results))};
  };
  return repeat_any(call.graph(), length, first, add_trip, body.is_innermost);
}

void require_length(const Values& values, int64_t axis, const Sym& length) {
  for (const Value x : values) {
    check(x->rank() > axis, "{} has no axis {}", x, axis);
    x->graph->require(equal(x->dim(axis), length), "its inputs have lengths of {} and {}",
                      {x->dim(axis), length});
  }
}

/// At opset 8, all inputs have a batch in front, and each entry is scanned alone.
Values scan_batch(Call& call, const Values& first, const Values& scanned) {
  const Ints backward = for_each_of(call, "directions", std::ssize(scanned));
  check(scanned[0]->rank() > 1, "its scanned inputs need a batch and a length");
  const Sym& longest = scanned[0]->dim(1);
  require_length(concatenated(first, scanned), 0, scanned[0]->dim(0));
  require_length(scanned, 1, longest);
  return repeat_any(call.graph(), scanned[0]->dim(0), {}, [&](const Sym& entry, const Values&) {
    const Sym length = call.optional_input(0)
                           ? min(measured_count(row_of(call.input(0), entry)), longest)
                           : longest;
    const Values rows = transformed(count_up(0, std::ssize(scanned)), [&](int64_t i) {
      const Value x = slice(row_of(scanned[i], entry), 0, 0, length);
      return backward[i] != 0 ? reversed(x, 0) : x;
    });
    Values results = scan_in_order(
        call, length, transformed(first, [&](Value x) { return row_of(x, entry); }), rows);
    for (size_t i = first.size(); i < results.size(); ++i)
      results[i] = window_on(results[i], 0, 0, longest);
    return Trip{{}, results};
  });
}

Values scan_with_body(Call& call) {
  const int64_t skipped = call.opset() < 9 ? 1 : 0;
  const int64_t end = std::ssize(call.layer().inputs);
  const auto count = call.attribute<int64_t>("num_scan_inputs");
  check(count > 0 && count <= end - skipped, "num_scan_inputs does not fit its inputs");
  const auto inputs = [&](int64_t from, int64_t to) {
    return transformed(count_up(from, to), [&](int64_t i) { return call.input(i); });
  };
  const Values first = inputs(skipped, end - count);
  Values scanned = inputs(end - count, end);
  if (call.opset() < 9) return scan_batch(call, first, scanned);

  Ints axes = for_each_of(call, "scan_input_axes", count);
  Ints backward = for_each_of(call, "scan_input_directions", count);
  for (int64_t i = 0; i < count; ++i) {
    scanned[i] = move_axis(scanned[i], checked_axis(axes[i], scanned[i]->rank()), 0);
    if (backward[i] != 0) scanned[i] = reversed(scanned[i], 0);
  }
  require_length(scanned, 0, scanned[0]->dim(0));
  Values results = scan_in_order(call, scanned[0]->dim(0), first, scanned);
  const std::span stacks = std::span(results).subspan(first.size());
  axes = for_each_of(call, "scan_output_axes", std::ssize(stacks));
  backward = for_each_of(call, "scan_output_directions", std::ssize(stacks));
  for (size_t i = 0; i < stacks.size(); ++i) {
    if (backward[i] != 0) stacks[i] = reversed(stacks[i], 0);
    stacks[i] = move_axis(stacks[i], 0, checked_axis(axes[i], stacks[i]->rank()));
  }
  return results;
}

Values map_sequences(Call& call) {
  Graph& graph = call.graph();
  const Values inputs = inputs_from(call, 0, std::max<size_t>(call.layer().inputs.size(), 1));
  const Subgraph body = call.subgraph("body", std::ssize(inputs), call.layer().output_count);
  const Sym length = length_of(inputs[0]);
  for (const Value x : inputs) {
    if (!is_sequence(x)) continue;
    graph.require(equal(length_of(x), length), "its sequences have lengths of {} and {}",
                  {length_of(x), length});
  }
  const auto results_at = [&](const Sym& place) {
    return body.add(
        transformed(inputs, [&](Value x) { return is_sequence(x) ? item_at(x, place) : x; }));
  };
  // Only the body knows the types of its results.
  const Graph::Mark mark = graph.mark();
  const auto types = transformed(results_at(graph.new_size(graph.size(), "_any")),
                                 [](Value x) { return x->type; });
  graph.undo(mark);
  const Values empty = transformed(types, [&](DType type) { return list_of(graph, type, {}); });
  const auto add_trip = [&](const Sym& trip, Values sequences) {
    const Values results = results_at(trip);
    for (size_t i = 0; i < results.size(); ++i)
      sequences[i] = with_item(sequences[i], length_of(sequences[i]), results[i]);
    return Trip{std::move(sequences)};
  };
  return is_written_out(length) ? count_through(graph, length, empty, add_trip)
                                : repeat_any(graph, length, empty, add_trip);
}

}  // namespace

Operators control_operators() {
  return {{"If", choose_branch},
          {"Loop", loop},
          {"Scan", scan_with_body},
          {"SequenceMap", map_sequences}};
}

}  // namespace ingot::aot
