// Operators that rearrange all of a tensor's elements.
#include "aot/branching.h"
#include "aot/operators.h"
#include "ir/vocabulary/flow.h"

namespace ingot::aot {
namespace {

/// For a shape from data, in which any size may turn out to be 0 or -1.
Value reshape_by_data(Value x, Shape shape, bool zero_copies) {
  Graph& graph = *x->graph;
  Syms given;
  Sym open;
  for (int64_t i = 0; i < std::ssize(shape); ++i) {
    const Sym copied = zero_copies && i < x->rank() ? equal(shape[i], 0) * x->dim(i) : 0;
    graph.require(non_negative(shape[i] + 1), "the new shape has a dimension of {}", {shape[i]});
    given.push_back(abbreviated(graph, max(shape[i], -shape[i]) + copied));
    open = open + non_negative(-shape[i] - 1);
  }
  graph.require(non_negative(1 - open), "only one size may be -1");
  const Sym rest = product(x->shape) / product(given);
  for (size_t i = 0; i < shape.size(); ++i)
    shape[i] = abbreviated(graph, select(non_negative(shape[i]), given[i], rest));
  return reshape(x, shape);
}

Value reshape_to(Call& call) {
  const Value x = call.input(0);
  const bool zero_copies = !call.flag("allowzero");
  Shape shape = call.numbers(1);
  if (std::ranges::any_of(shape, is_any_number)) return reshape_by_data(x, shape, zero_copies);
  const auto inferred = std::ranges::find(shape, Sym(-1));
  for (int64_t i = 0; i < std::ssize(shape); ++i) {
    Sym& size = shape[i];
    if (i == inferred - shape.begin()) continue;
    call.graph().require(non_negative(size), "the new shape has a dimension of {}", {size});
    if (!zero_copies || (i >= x->rank() && size != 0)) continue;
    check(i < x->rank(), "there is no dimension {} to copy", i);
    if (size == 0) size = x->dim(i);
    if (size == x->dim(i)) continue;
    call.graph().require(either(non_negative(size - 1), equal(x->dim(i), 0)),
                         "a computed size of 0 is ambiguous unless allowzero is set");
  }
  if (inferred != shape.end()) {
    *inferred = 1;
    check(product(shape) != 0, "the size given as -1 could be anything");
    *inferred = product(x->shape) / product(shape);
  }
  return reshape(x, shape);
}

Value flatten(Call& call) {
  const Value x = call.input(0);
  int64_t axis = call.integer("axis", 1);
  if (axis != x->rank()) axis = checked_axis(axis, x->rank());
  return reshape(x, {product(part(x->shape, 0, axis)), product(part(x->shape, axis, x->rank()))});
}

/// Without axes, every dimension of 1 goes, so the rank depends on each that is dynamic.
Value squeeze_from(Value x, int64_t axis) {
  if (axis == x->rank()) return x;
  return branch(
      *x->graph, equal(x->dim(axis), 1),
      [&] { return Values{squeeze_from(without_axes(x, {axis}), axis)}; },
      [&] { return Values{squeeze_from(x, axis + 1)}; })[0];
}

Value squeeze(Call& call) {
  const Value x = call.input(0);
  const std::optional<Syms> given = call.moved_list("axes", 13, 1);
  if (!given) return squeeze_from(x, 0);
  const Syms axes = checked_axes(call.graph(), *given, x->rank());
  for (int64_t i = 0; i < x->rank(); ++i) {
    call.graph().require(either(1 - is_among(axes, i), equal(x->dim(i), 1)),
                         "dimension {} is {}, not 1", {i, x->dim(i)});
  }
  return reshape(x, shape_without(call.graph(), x->shape, axes));
}

Value insert_axes(Call& call) {
  const Value x = call.input(0);
  const std::optional<Syms> given = call.moved_list("axes", 13, 1);
  if (!given) fail(Fault::Argument, "the axes are missing");
  const int64_t rank = x->rank() + std::ssize(*given);
  const Syms axes = checked_axes(call.graph(), *given, rank);
  Shape shape;
  Sym source;
  for (int64_t i = 0; i < rank; ++i) {
    const Sym is_new = abbreviated(call.graph(), is_among(axes, i));
    Sym size = is_new;
    for (int64_t j = 0; j < x->rank(); ++j)
      size = size + (1 - is_new) * equal(source, j) * x->dim(j);
    shape.push_back(constants_in(axes) ? size : abbreviated(call.graph(), size));
    source = abbreviated(call.graph(), source + 1 - is_new);
  }
  return reshape(x, shape);
}

Value permute(Call& call) {
  const Value x = call.input(0);
  Ints reversed = count_up(0, x->rank());
  std::ranges::reverse(reversed);
  return transpose(x, call.list("perm", reversed));
}

Value expand(Call& call) {
  const Value x = call.input(0);
  const Shape wanted = call.sizes(1);
  const Shape shape = broadcast_shapes(x->shape, wanted);
  broadcast_to(filled(call.graph(), x->type, wanted, 0.0), shape);  // For its constraints.
  return broadcast_to(x, shape);
}

Value tile(Call& call) {
  const Value x = call.input(0);
  const Syms repeats = call.sizes(1);
  check(std::ssize(repeats) == x->rank(), "it needs one count for each dimension");
  Shape spaced;
  Shape repeated;
  Shape result;
  for (int64_t i = 0; i < x->rank(); ++i) {
    spaced.insert(spaced.end(), {1, x->dim(i)});
    repeated.insert(repeated.end(), {repeats[i], x->dim(i)});
    result.push_back(repeats[i] * x->dim(i));
  }
  return reshape(broadcast_to(reshape(x, spaced), repeated), result);
}

Sym block_size(Call& call) {
  const auto size = call.attribute<int64_t>("blocksize");
  check(size > 0 && call.input(0)->rank() == 4, "it needs 4 dimensions and a positive block size");
  return size;
}

Value depth_to_space(Call& call) {
  const Sym b = block_size(call);
  const Value x = call.input(0);
  const Sym& n = x->dim(0);
  const Sym c = x->dim(1) / (b * b);
  const Sym& h = x->dim(2);
  const Sym& w = x->dim(3);
  const Value blocks = call.choice("mode", {"DCR", "CRD"}) == "DCR"
                           ? transpose(reshape(x, {n, b, b, c, h, w}), {0, 3, 4, 1, 5, 2})
                           : transpose(reshape(x, {n, c, b, b, h, w}), {0, 1, 4, 2, 5, 3});
  return reshape(blocks, {n, c, h * b, w * b});
}

Value space_to_depth(Call& call) {
  const Sym b = block_size(call);
  const Value x = call.input(0);
  const Sym h = x->dim(2) / b;
  const Sym w = x->dim(3) / b;
  const Ints order = call.choice("mode", {"DCR", "CRD"}) == "DCR" ? Ints{0, 3, 5, 1, 2, 4}
                                                                  : Ints{0, 1, 3, 5, 2, 4};
  const Value blocks = transpose(reshape(x, {x->dim(0), x->dim(1), h, b, w, b}), order);
  return reshape(blocks, {x->dim(0), x->dim(1) * b * b, h, w});
}

}  // namespace

Operators shape_operators() {
  return {
      {"DepthToSpace", depth_to_space},
      {"Expand", expand},
      {"Flatten", flatten},
      {"Reshape", reshape_to},
      {"SpaceToDepth", space_to_depth},
      {"Squeeze", squeeze},
      {"Tile", tile},
      {"Transpose", permute},
      {"Unsqueeze", insert_axes},
  };
}

}  // namespace ingot::aot
