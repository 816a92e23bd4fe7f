// Operators that rearrange all of a tensor's elements.
#include "aot/operators.h"

namespace ingot::aot {
namespace {

Value reshape_to(Call& call) {
  const Value x = call.input(0);
  const bool zero_copies = !call.flag("allowzero");
  Shape shape = call.sizes(1);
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

Value squeeze(Call& call) {
  const Value x = call.input(0);
  const std::optional<Ints> given = call.moved_list("axes", 13, 1);
  const Ints axes = checked_axes(given.value_or(Ints()), x->rank());
  Shape shape;
  for (int64_t i = 0; i < x->rank(); ++i) {
    const Sym is_one = equal(x->dim(i), 1);
    if (contains(axes, i)) {
      call.graph().require(is_one, "dimension {} is {}, not 1", {i, x->dim(i)});
    } else if (given || is_one != 1) {
      shape.push_back(x->dim(i));
      if (given) continue;
      call.graph().require(1 - is_one,
                           "dimension {} is 1, which would change the rank: name the axes", {i});
    }
  }
  return reshape(x, shape);
}

Value insert_axes(Call& call) {
  Value x = call.input(0);
  const std::optional<Ints> given = call.moved_list("axes", 13, 1);
  if (!given) fail(Fault::Argument, "the axes are missing");
  Ints axes = checked_axes(*given, x->rank() + std::ssize(*given));
  std::ranges::sort(axes);
  for (const int64_t axis : axes) x = unsqueeze(x, axis);
  return x;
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
    call.graph().require(non_negative(repeats[i]), "a count is {}", {repeats[i]});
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
