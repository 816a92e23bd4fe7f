#include "aot/ops/sequences.h"

#include "aot/operators.h"
#include "ir/vocabulary/flow.h"
#include "support/error.h"

namespace ingot::aot {
namespace {

/// How many elements the items before `place` have.
Sym start_of(const Packed& items, const Sym& place) {
  if (place == items.shapes->dim(0)) return items.elements->dim(0);
  if (place == 0) return 0;
  const Value sizes = item_sizes(items.shapes);
  const Value is_before = less(iota(*sizes->graph, sizes->shape, 0), size_like(sizes, place));
  return measured_count(sum(or_zero(is_before, sizes), {0}));
}

/// Items [first, end) give way to `replacement`, which is a sequence.
Value spliced(Value sequence, const Sym& first, const Sym& end, Value replacement) {
  check(replacement->type == sequence->type, "a sequence of {} cannot hold {}", sequence->type,
        replacement->type);
  if (is_list(sequence) && first.is_constant()) {
    const Values& items = sequence->inputs;
    return list_of(*sequence->graph, sequence->type,
                   concatenated(concatenated(part(items, 0, first.constant()), replacement->inputs),
                                part(items, end.constant(), std::ssize(items))));
  }
  const auto splice = [](Value x, const Sym& from, const Sym& to, Value middle) {
    return concat({slice(x, 0, 0, from), middle, slice(x, 0, to, x->dim(0) - to)}, 0);
  };
  const Packed old = packed(sequence);
  const Packed added = packed(replacement);
  const Sym width = max(old.shapes->dim(1), added.shapes->dim(1));
  const Sym start = start_of(old, first);
  return sequence_of({splice(old.elements, start, start_of(old, end), added.elements),
                      splice(shapes_in(old, width), first, end, shapes_in(added, width)),
                      std::max(old.rank, added.rank)});
}

/// Its shapes, once it is certain that all the items in `rows` have the likely rank.
Value shapes_of_one_rank(const Packed& items, const Sym& first, const Sym& count) {
  if (items.rank < 0) {
    fail(Fault::Unsupported, "the rank of the sequence's items is unknown: give its input a shape");
  }
  const Value rows =
      slice(shapes_in(items, max(items.shapes->dim(1), items.rank)), 0, first, count);
  const Value is_beyond = at_most(scalar_like(rows, static_cast<double>(items.rank)),
                                  iota(*rows->graph, rows->shape, 1));
  const Value misfits =
      cast(elementwise(Opcode::Xor, {is_negative(rows), is_beyond}), DType::Int64);
  rows->graph->require(equal(measured(sum(misfits, {0, 1})), 0),
                       "it can read only the items of a sequence that have {} dimensions",
                       {items.rank});
  return slice(rows, 1, 0, items.rank);
}

Shape measured_shape(Value row) {
  return transformed(count_up(0, row->dim(1).constant()),
                     [&](int64_t i) { return measured_count(slice(row, 1, i, 1)); });
}

/// Where each element of a tensor of this shape lies among the packed elements of its parts, when
/// it is cut along `axis` into parts of these sizes.
Value places_among_parts(const Shape& shape, int64_t axis, Value sizes) {
  Graph& graph = *sizes->graph;
  const Shape view{product(part(shape, 0, axis)), shape[axis],
                   product(part(shape, axis + 1, std::ssize(shape)))};
  const Value ends = scan(sizes, 0);
  const Value place = count_along(graph, view[1], 0, 2);
  const Value owner = sum(cast(at_most(ends, place), DType::Int64), {1});
  const Value size = gather(sizes, {owner});
  const Value start = gather(ends, {owner}) - size;
  const Value row = start * size_like(start, view[0]) + iota(graph, view, 0) * size + place - start;
  return reshape(row * size_like(row, view[2]) + iota(graph, view, 2), shape);
}

/// Counted from the front, and at most `last`.
Sym read_place(Call& call, size_t index, const Sym& length, const Sym& last) {
  const Sym given = call.optional_input(index) ? call.number(index) : last;
  const Sym place = select(non_negative(given), given, given + length);
  call.graph().require(non_negative(place) * non_negative(last - place),
                       "a sequence of {} items has no place {}", {length, given});
  return given == last ? last : abbreviated(call.graph(), place);
}

Value construct(Call& call) { return list_of(call.graph(), call.input(0)->type, call.inputs()); }

Value construct_empty(Call& call) {
  return list_of(call.graph(), call.type("dtype", DType::Float32), {});
}

Value length(Call& call) { return size_value(call.graph(), length_of(call.any_input(0))); }

Value read_item(Call& call) {
  const Value sequence = call.any_input(0);
  call.input(1);
  return item_at(sequence, read_place(call, 1, length_of(sequence), length_of(sequence) - 1));
}

Value insert(Call& call) {
  const Value sequence = call.any_input(0);
  return with_item(sequence, read_place(call, 2, length_of(sequence), length_of(sequence)),
                   call.input(1));
}

Value erase(Call& call) {
  const Value sequence = call.any_input(0);
  const Sym place = read_place(call, 1, length_of(sequence), length_of(sequence) - 1);
  return spliced(sequence, place, place + 1, list_of(call.graph(), sequence->type, {}));
}

Value join_packed(const Packed& items, int64_t axis, bool is_new_axis) {
  Graph& graph = *items.shapes->graph;
  const Sym& count = items.shapes->dim(0);
  graph.require(non_negative(count - 1), "the sequence is empty");
  const Value shapes = shapes_of_one_rank(items, 0, count);
  const Value is_free =
      equal(iota(graph, shapes->shape, 1), size_value(graph, is_new_axis ? -1 : axis));
  const Value fits = elementwise(Opcode::Or, {is_free, equal(shapes, slice(shapes, 0, 0, 1))});
  graph.require(equal(measured(sum(cast(unary(Opcode::Not, fits), DType::Int64), {0, 1})), 0),
                "the items differ in shape");
  Shape shape = measured_shape(slice(shapes, 0, 0, 1));
  if (is_new_axis) return move_axis(reshape(items.elements, concatenated({count}, shape)), 0, axis);
  const Value sizes = reshape(slice(shapes, 1, axis, 1), {count});
  shape[axis] = measured_count(sum(sizes, {0}));
  return gather(items.elements, {places_among_parts(shape, axis, sizes)});
}

Value join_items(Call& call) {
  const Value sequence = call.any_input(0);
  const bool is_new_axis = call.flag("new_axis");
  check(length_of(sequence) != 0, "the sequence is empty");
  const Packed items = packed(sequence);
  if (items.rank < 0) shapes_of_one_rank(items, 0, 0);
  const int64_t axis =
      checked_axis(call.attribute<int64_t>("axis"), items.rank + (is_new_axis ? 1 : 0));
  if (!is_list(sequence)) return join_packed(items, axis, is_new_axis);
  return concat(transformed(sequence->inputs,
                            [&](Value x) {
                              check(x->rank() == items.rank, "the items differ in rank");
                              return is_new_axis ? unsqueeze(x, axis) : x;
                            }),
                axis);
}

/// The size of each part, as a tensor.
Value part_sizes(Call& call, const Sym& total) {
  const Value given = call.optional_input(1);
  if (given && given->rank() > 0)
    return cast(reshape(given, {product(given->shape)}), DType::Int64);
  const Sym size = given ? call.size(1) : 1;
  call.graph().require(non_negative(size - 1), "the parts have a size of {}", {size});
  const Value start =
      iota(call.graph(), {ceil_div(total, size)}, 0) * size_value(call.graph(), size);
  return minimum(size_like(start, total) - start, size_like(start, size));
}

Value split_packed(Value x, int64_t axis, Value sizes, bool keeps_axis) {
  Graph& graph = *x->graph;
  const Sym total = measured(sum(sizes, {0}));
  graph.require(
      equal(total, x->dim(axis)) * equal(measured(sum(unary(Opcode::Abs, sizes), {0})), total),
      "the parts add up to {}, not {}, or one is negative", {total, x->dim(axis)});
  Values columns{filled(graph, DType::Int64, {sizes->dim(0), 0}, 0.0)};
  for (int64_t i = 0; i < x->rank(); ++i) {
    if (i == axis && !keeps_axis) continue;
    columns.push_back(broadcast_to(i == axis ? unsqueeze(sizes, 1) : size_value(graph, x->dim(i)),
                                   {sizes->dim(0), 1}));
  }
  const Value elements = scatter(filled(graph, x->type, {product(x->shape)}, 0.0), x,
                                 {places_among_parts(x->shape, axis, sizes)});
  return sequence_of({elements, concat(columns, 1), std::ssize(columns) - 1});
}

Value split_to_sequence(Call& call) {
  const Value x = call.input(0);
  const int64_t axis = checked_axis(call.integer("axis", 0), x->rank());
  const bool keeps_axis = call.flag("keepdims", true) || call.optional_input(1);
  const Value sizes = part_sizes(call, x->dim(axis));
  if (!is_small(sizes->shape)) return split_packed(x, axis, sizes, keeps_axis);
  const Values parts = split_along(x, axis, call.sizes_in(sizes));
  return list_of(call.graph(), x->type, transformed(parts, [&](Value part) {
                   return keeps_axis ? part : without_axes(part, {axis});
                 }));
}

Value wrap(Call& call) {
  call.ignore("type");
  if (call.has_input(0)) return as_optional(call.any_input(0));
  const auto type = call.attribute<ValueType>("type");
  const DType element = dtype_from_code(type.element);
  const Value content =
      type.is_sequence
          ? list_of(call.graph(), element, {})
          : filled(call.graph(), element, Shape(type.shape ? type.shape->size() : 1, 0), 0.0);
  return optional_of(filled(call.graph(), DType::Bool, {}, 0.0), content);
}

Value has_element(Call& call) {
  if (!call.has_input(0)) return filled(call.graph(), DType::Bool, {}, 0.0);
  return as_optional(call.any_input(0))->inputs[0];
}

Value get_element(Call& call) { return content_of(as_optional(call.any_input(0))); }

}  // namespace

Sym length_of(Value sequence) {
  return is_list(sequence) ? std::ssize(sequence->inputs) : packed(sequence).shapes->dim(0);
}

Value item_at(Value sequence, const Sym& place) {
  if (is_list(sequence) && place.is_constant()) return sequence->inputs[place.constant()];
  const Packed items = packed(sequence);
  const bool is_uniform = is_list(sequence) && !sequence->inputs.empty() &&
                          std::ranges::all_of(sequence->inputs, [&](Value x) {
                            return x->shape == sequence->inputs[0]->shape;
                          });
  const Shape shape =
      is_uniform ? sequence->inputs[0]->shape : measured_shape(shapes_of_one_rank(items, place, 1));
  const Sym start = is_uniform ? place * product(shape) : start_of(items, place);
  return reshape(slice(items.elements, 0, start, product(shape)), shape);
}

Value with_item(Value sequence, const Sym& place, Value item) {
  check(!item->is<Compound>(), "a sequence cannot hold {}", item);
  return spliced(sequence, place, place, list_of(*item->graph, item->type, {item}));
}

Operators sequence_operators() {
  return {
      {"ConcatFromSequence", join_items},
      {"Optional", wrap},
      {"OptionalGetElement", get_element},
      {"OptionalHasElement", has_element},
      {"SequenceAt", read_item, "At a place that data decides, only the items of the highest rank"},
      {"SequenceConstruct", construct},
      {"SequenceEmpty", construct_empty},
      {"SequenceErase", erase},
      {"SequenceInsert", insert, "In a loop, each trip copies the sequence"},
      {"SequenceLength", length},
      {"SplitToSequence", split_to_sequence},
  };
}

}  // namespace ingot::aot
