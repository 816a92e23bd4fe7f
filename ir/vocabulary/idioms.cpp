#include <cmath>

#include "ir/vocabulary/flow.h"
#include "ir/vocabulary/idioms.h"

namespace ingot::ir {
namespace {

Value place_of_true(Opcode combiner, Value flags, int64_t axis) {
  Graph& graph = *flags->graph;
  graph.require(non_negative(flags->dim(axis) - 1), "dimension {} is empty", {axis});
  const Value none = filled(graph, DType::Int64, {}, identity_of(combiner, DType::Int64));
  return reduce(combiner, where(flags, iota(graph, flags->shape, axis), none), {axis});
}

}  // namespace

Value without_axes(Value x, const Ints& axes) {
  Shape shape;
  for (int64_t i = 0; i < x->rank(); ++i) {
    if (!contains(axes, i)) shape.push_back(x->dim(i));
  }
  return reshape(x, shape);
}

Value with_axes_as(Value x, int64_t first, int64_t count, const Shape& replacement) {
  return reshape(x, concatenated(concatenated(part(x->shape, 0, first), replacement),
                                 part(x->shape, first + count, x->rank())));
}

Value with_shape(Value x, const Shape& shape) {
  check(x->shape.size() == shape.size(), "{} should be {}", x, shape);
  for (int64_t i = 0; i < x->rank(); ++i) {
    x->graph->require(equal(x->dim(i), shape[i]),
                      "dimension {} of an input is {}, but should be {}", {i, x->dim(i), shape[i]});
  }
  return reshape(x, shape);
}

Value row_of(Value x, const Sym& place) {
  // A loop over no rows makes no trip, but its body is added all the same.
  if (x->dim(0) == 0) x = window_on(x, 0, 0, 1);
  return without_axes(slice(x, 0, place, 1), {0});
}

Value reversed(Value x, int64_t axis) { return slice(x, axis, x->dim(axis) - 1, x->dim(axis), -1); }

Values split_along(Value x, int64_t axis, const Syms& sizes) {
  Syms starts{0};
  for (const Sym& size : sizes) {
    x->graph->require(non_negative(size), "a part has the size {}", {size});
    starts.push_back(starts.back() + size);
  }
  x->graph->require(equal(starts.back(), x->dim(axis)), "the parts add up to {}, not {}",
                    {starts.back(), x->dim(axis)});
  return transformed(count_up(0, std::ssize(sizes)),
                     [&](int64_t i) { return slice(x, axis, starts[i], sizes[i]); });
}

Value repeat_each(Value x, int64_t axis, const Sym& times) {
  const Value spaced = unsqueeze(x, axis + 1);
  Shape shape = spaced->shape;
  shape[axis + 1] = times;
  return with_axes_as(broadcast_to(spaced, shape), axis, 2, {x->dim(axis) * times});
}

Value window_on(Value x, int64_t axis, const Sym& start, const Sym& size) {
  Syms before(x->rank());
  Syms after(x->rank());
  before[axis] = max(-start, 0);
  after[axis] = max(start + size - x->dim(axis), 0);
  return slice(pad(x, before, after, scalar_like(x, 0)), axis, start + before[axis], size);
}

Value placed_at(Value x, int64_t axis, int64_t rank) {
  check(axis + x->rank() <= rank, "{} has too many dimensions", x);
  return reshape(x, concatenated(x->shape, Shape(rank - axis - x->rank(), 1)));
}

Value count_along(Graph& graph, const Sym& size, int64_t axis, int64_t rank) {
  return placed_at(iota(graph, {size}, 0), axis, rank);
}

Value size_like(Value x, const Sym& size) { return cast(size_value(*x->graph, size), x->type); }

Value take_along(Value x, int64_t axis, Value indices) {
  return gather(x, transformed(count_up(0, x->rank()), [&](int64_t i) {
                  return i == axis ? indices : iota(*x->graph, indices->shape, i);
                }));
}

Value inverse_permutations(Value places) {
  Graph& graph = *places->graph;
  return scatter(filled(graph, DType::Int64, places->shape, 0.0), iota(graph, places->shape, 1),
                 {iota(graph, places->shape, 0), places});
}

// Takes the largest out first, if it is finite, so that nothing overflows.
Value log_of_sum_of_exponentials(Value x, const Ints& axes) {
  const Value largest = reduce(Opcode::Max, as_real(x), axes);
  const Value shift =
      or_zero(less(unary(Opcode::Abs, largest), scalar_like(largest, INFINITY)), largest);
  return cast(unary(Opcode::Log, sum(unary(Opcode::Exp, as_real(x) - shift), axes)) + shift,
              x->type);
}

Value bits_in(Value x, int64_t first, int64_t count) {
  const auto number = [&](int64_t value) { return filled(*x->graph, x->type, {}, value); };
  if (first > 0) x = elementwise(Opcode::ShiftRight, {x, number(first)});
  return elementwise(Opcode::BitAnd, {x, number((int64_t{1} << count) - 1)});
}

Values coordinates_of(Value places, const Shape& shape) {
  Values coordinates(shape.size());
  for (size_t i = shape.size(); i-- > 0; places = places / size_like(places, shape[i]))
    coordinates[i] =
        i == 0 ? places : elementwise(Opcode::Rem, {places, size_like(places, shape[i])});
  return coordinates;
}

std::optional<Ints> constants_in(const Syms& numbers) {
  if (!std::ranges::all_of(numbers, &Sym::is_constant)) return std::nullopt;
  return transformed(numbers, [](const Sym& number) { return number.constant(); });
}

Sym is_among(const Syms& axes, int64_t axis) {
  return value_for(axes, Syms(axes.size(), 1), axis, 0);
}

Sym value_for(const Syms& axes, const Syms& values, int64_t axis, const Sym& otherwise) {
  Sym result = otherwise;
  for (size_t i = 0; i < axes.size(); ++i)
    result = result + equal(axes[i], axis) * (values[i] - otherwise);
  return result;
}

Shape shape_without(Graph& graph, const Shape& shape, const Syms& axes) {
  Shape result(shape.size() - axes.size());
  Sym place;
  for (int64_t i = 0; i < std::ssize(shape); ++i) {
    const Sym stays = abbreviated(graph, 1 - is_among(axes, i));
    for (int64_t j = 0; j < std::ssize(result); ++j)
      result[j] = result[j] + stays * equal(place, j) * shape[i];
    place = abbreviated(graph, place + stays);
  }
  if (constants_in(axes)) return result;
  return transformed(result, [&](const Sym& size) { return abbreviated(graph, size); });
}

Value is_within(Value position, const Sym& size) {
  return both(at_most(scalar_like(position, 0), position),
              less(position, size_like(position, size)));
}

Value kept_within(Value position, const Sym& size) {
  return minimum(maximum(position, scalar_like(position, 0)), size_like(position, size - 1));
}

Value mirrored_within(Value position, const Sym& size) {
  const Value last = size_like(position, size - 1);
  const Value phase = unary(Opcode::Abs, elementwise(Opcode::Rem, {position, last * 2}));
  return last - unary(Opcode::Abs, phase - last);
}

Value part_of(Value z, int64_t which) { return slice(z, z->rank() - 1, which, 1); }

Value complex(Value real, Value imaginary) {
  return where(is_zero(iota(*real->graph, {2}, 0)), real, imaginary);
}

Value conjugate(Value z) { return complex(z, -z); }

Value magnitude_to(Value x, double p) {
  const Value magnitude = unary(Opcode::Abs, x);
  if (p == 1) return magnitude;
  if (p == 0.5) return unary(Opcode::Sqrt, magnitude);
  return elementwise(Opcode::Pow, {magnitude, scalar_like(x, p)});
}

Value as_real(Value x) {
  if (is_float(x->type)) return widened(x);
  return cast(x, size_of(x->type) < 4 ? DType::Float32 : DType::Float64);
}

Value saturated(Value real, DType type) {
  if (is_float(type)) return cast(real, type);
  const auto bound = [&](const Scalar& value) {
    return cast(filled(*real->graph, type, {}, value), real->type);
  };
  // The highest integer may round up as a real, and then would not convert back.
  return where(less(unary(Opcode::Round, real), bound(highest_of(type))),
               cast(maximum(unary(Opcode::Round, real), bound(lowest_of(type))), type),
               filled(*real->graph, type, {}, highest_of(type)));
}

Value multiply_like_numpy(Value a, Value b) {
  check(a->rank() > 0 && b->rank() > 0, "a scalar is not a matrix");
  const Value y =
      matmul(a->rank() == 1 ? unsqueeze(a, 0) : a, b->rank() == 1 ? unsqueeze(b, 1) : b);
  Shape shape = part(y->shape, 0, y->rank() - 2);
  if (a->rank() > 1) shape.push_back(y->dim(-2));
  if (b->rank() > 1) shape.push_back(y->dim(-1));
  return reshape(y, shape);
}

Value find_extremes(Opcode combiner, Value x, const Ints& axes) {
  if (is_float(x->type)) x = settled(x);
  return elementwise(Opcode::Or, {equal(x, reduce(combiner, x, axes)), is_nan(x)});
}

Value first_true(Value flags, int64_t axis) { return place_of_true(Opcode::Min, flags, axis); }
Value last_true(Value flags, int64_t axis) { return place_of_true(Opcode::Max, flags, axis); }

Value activate(Activation kind, Value x, double alpha, double beta) {
  using enum Activation;
  switch (kind) {
    case Relu: return maximum(x, scalar_like(x, 0));
    case Sigmoid: return unary(Opcode::Sigmoid, x);
    case Tanh: return unary(Opcode::Tanh, x);
    case Softplus:  // log(1 + exp(x)), in a form that cannot overflow.
      return activate(Relu, x) + unary(Opcode::Log, unary(Opcode::Exp, -unary(Opcode::Abs, x)) + 1);
    case Softsign: return x / (unary(Opcode::Abs, x) + 1);
    case Elu: return where(is_negative(x), (unary(Opcode::Exp, x) - 1) * alpha, x);
    case LeakyRelu: return where(is_negative(x), x * alpha, x);
    case ThresholdedRelu: return or_zero(less(scalar_like(x, alpha), x), x);
    case Affine: return x * alpha + beta;
    case HardSigmoid: return clamp(x * alpha + beta, 0, 1);
    case ScaledTanh: return unary(Opcode::Tanh, x * beta) * alpha;
  }
  bug("an activation is unknown");
}

}  // namespace ingot::ir
