#include "ir/passes/views.h"

#include <cmath>

#include "ir/vocabulary/ops.h"
#include "support/error.h"

namespace ingot::ir {
namespace {

Sym flatten(const Syms& index, const Shape& shape) {
  Sym flat;
  for (size_t i = 0; i < shape.size(); ++i) flat = flat * shape[i] + index[i];
  return recombine(flat);
}

/// The fewest leading dimensions of each shape that have as many elements as the other's.
std::pair<int64_t, int64_t> first_runs(const Shape& a, const Shape& b) {
  for (int64_t i = 1; i < std::ssize(a); ++i) {
    const Sym elements = product(part(a, 0, i));
    for (int64_t j = 1; j < std::ssize(b); ++j) {
      if (elements == product(part(b, 0, j))) return {i, j};
    }
  }
  return {std::ssize(a), std::ssize(b)};
}

/// Dimensions that both shapes have, at either end, keep their indices as they are. The rest go in
/// runs, so that an index that is out of range, behind a guard, carries into no other run.
Syms reshape_index(const Syms& index, const Shape& from, const Shape& to) {
  const auto long_axes = [](const Shape& shape) {
    Ints axes = count_up(0, std::ssize(shape));
    std::erase_if(axes, [&](int64_t axis) { return shape[axis] == 1; });
    return axes;
  };
  Ints old_axes = long_axes(from);
  Ints new_axes = long_axes(to);
  Syms result(to.size());
  for (int end = 0; end < 2; ++end) {
    while (!old_axes.empty() && !new_axes.empty() && from[old_axes.back()] == to[new_axes.back()]) {
      result[new_axes.back()] = index[old_axes.back()];
      old_axes.pop_back();
      new_axes.pop_back();
    }
    std::ranges::reverse(old_axes);
    std::ranges::reverse(new_axes);
  }
  while (!new_axes.empty()) {
    const auto [old_count, new_count] =
        first_runs(permuted(from, old_axes), permuted(to, new_axes));
    const Ints run = part(old_axes, 0, old_count);
    const Syms digits = unflatten(flatten(permuted(index, run), permuted(from, run)),
                                  permuted(to, part(new_axes, 0, new_count)));
    for (int64_t i = 0; i < new_count; ++i) result[new_axes[i]] = digits[i];
    old_axes = part(old_axes, old_count, std::ssize(old_axes));
    new_axes = part(new_axes, new_count, std::ssize(new_axes));
  }
  return result;
}

/// Moves a place along an axis, into a dimension of `size` from one of `whole`.
void shift(Place& place, int64_t axis, const Sym& start, const Sym& size, const Sym& whole) {
  Sym& i = place.index[axis];
  i = i - start;
  if (!is_non_negative(-start)) place.guard = place.guard * non_negative(i);
  if (!is_non_negative(start + size - whole))
    place.guard = place.guard * non_negative(size - 1 - i);
}

Sym start_in_concat(Value x, size_t input) {
  const auto size = [&](Value earlier) { return earlier->dim(x->as<Concat>()->axis); };
  return sum_of(transformed(std::span(x->inputs).first(input), size));
}

}  // namespace

bool is_view(Value x) {
  if (!x->is<Pad>()) return x->is<Reshape, Broadcast, Transpose, Slice, Unfold>();
  const std::optional<double> fill = uniform_value(x->inputs[1]);
  return fill == 0 && !std::signbit(*fill);
}

Place source_of(Value x, const Place& place, size_t input) {
  const Shape& from = x->inputs[input]->shape;
  const int64_t rank = std::ssize(from);
  Place source = place;
  Syms& index = source.index;
  std::visit(
      Match{[&](const Reshape&) { index = reshape_index(index, x->shape, from); },
            [&](const Broadcast&) {
              for (int64_t i = 0; i < rank; ++i) {
                if (from[i] != x->shape[i])
                  index[i] = from[i] == 1 ? 0 : min(index[i], from[i] - 1);
              }
            },
            [&](const Transpose& op) { index = permuted(index, inverse_permutation(op.order)); },
            [&](const Slice& op) {
              for (int64_t i = 0; i < rank; ++i) index[i] = op.starts[i] + index[i] * op.steps[i];
            },
            [&](const Pad& op) {
              for (int64_t i = 0; i < rank; ++i)
                shift(source, i, op.before[i], from[i], x->shape[i]);
            },
            [&](const Concat& op) {
              shift(source, op.axis, start_in_concat(x, input), from[op.axis], x->shape[op.axis]);
            },
            [&](const Unfold& op) {
              for (int64_t i = 0; i < std::ssize(op.strides); ++i) {
                Sym& position = index[rank - std::ssize(op.strides) + i];
                position = position * op.strides[i] + index[rank + i] * op.dilations[i];
              }
              index.resize(rank);
            },
            [&](const auto&) { bug("{} is not a view", describe(x->op)); }},
      x->op);
  return source;
}

std::optional<Place> place_in(Value x, const Place& source, size_t input) {
  const Shape& from = x->inputs[input]->shape;
  Place place = source;
  if (x->is<Reshape>()) {
    place.index = reshape_index(source.index, from, x->shape);
  } else if (const auto* transpose = x->as<Transpose>()) {
    place.index = permuted(source.index, transpose->order);
  } else if (const auto* concat = x->as<Concat>()) {
    place.index[concat->axis] = place.index[concat->axis] + start_in_concat(x, input);
  } else if (const auto* slice = x->as<Slice>()) {
    for (int64_t i = 0; i < x->rank(); ++i) {
      if (std::abs(slice->steps[i]) != 1) return std::nullopt;
      const auto along = [&](const Sym& at) { return slice->steps[i] > 0 ? at : from[i] - 1 - at; };
      place.index[i] = along(place.index[i]);
      shift(place, i, along(slice->starts[i]), x->shape[i], from[i]);
      if (x->shape[i] == 1) place.index[i] = 0;
    }
  } else {
    return std::nullopt;
  }
  return place;
}

Traced trace(Value x, Place place) {
  for (; is_view(x); x = x->inputs[0]) place = source_of(x, place);
  return {x, std::move(place)};
}

Value base_of(Value x) {
  while (is_view(x)) x = x->inputs[0];
  return x;
}

Syms any_index(Value x) {
  return transformed(count_up(0, x->rank()),
                     [&](int64_t i) { return Sym::index("#" + std::to_string(i), x->dim(i)); });
}

int64_t heads_alike(Value x) {
  const int64_t axis = x->rank() - 3;
  if (axis < 0 || !x->dim(axis).is_constant()) return 1;
  const int64_t heads = x->dim(axis).constant();
  for (int64_t count = heads; count > 1; --count) {
    if (heads % count != 0) continue;
    Syms index = any_index(x);
    index[axis] = Sym::index("#group", heads / count) * count + Sym::index("#head", count);
    const Place place = trace(x, {index}).place;
    const auto differs = [](const Sym& sym) { return depends_on(sym, "#head"); };
    if (!differs(place.guard) && std::ranges::none_of(place.index, differs)) return count;
  }
  return 1;
}

Syms unflatten(Sym flat, const Shape& shape) {
  Syms digits(shape.size());
  const auto first = std::ranges::find_if(shape, [](const Sym& size) { return size != 1; });
  for (int64_t i = std::ssize(shape) - 1; i >= first - shape.begin(); --i) {
    digits[i] = i == first - shape.begin() ? flat : flat % shape[i];
    flat = flat / shape[i];
  }
  return digits;
}

Ints storage_order(int64_t rank, int64_t minor) {
  Ints order = count_up(0, rank);
  if (rank > 0) std::rotate(order.begin() + minor, order.begin() + minor + 1, order.end());
  return order;
}

Sym offset_of(const Syms& index, const Shape& shape, int64_t minor) {
  const Ints order = storage_order(std::ssize(shape), minor);
  return flatten(permuted(index, order), permuted(shape, order));
}

}  // namespace ingot::ir
