#include "ir/vocabulary/ops.h"

#include "ir/vocabulary/flow.h"
#include "support/error.h"

namespace ingot::ir {
namespace {

Value add(Op op, DType type, Shape shape, Values inputs) {
  Graph& graph = *inputs.front()->graph;
  return graph.add({std::move(op), type, std::move(shape), std::move(inputs)});
}

/// How many places the window has along each of the last dimensions of `x`.
Shape window_places(Value x, const Window& window) {
  const int64_t count = std::ssize(window.size);
  check(count <= x->rank() && std::ssize(window.strides) == count &&
            std::ssize(window.dilations) == count,
        "the window {}, its strides and its dilations do not fit {}", window.size, x);
  Shape places;
  for (int64_t i = 0; i < count; ++i) {
    check(window.strides[i] > 0 && window.dilations[i] > 0,
          "strides and dilations must be positive");
    const Sym& size = x->dim(i - count);
    const Sym reach = (window.size[i] - 1) * window.dilations[i] + 1;
    x->graph->require(non_negative(size - reach),
                      "the window spans {} elements, but the padded input has only {}",
                      {reach, size});
    places.push_back((size - reach) / window.strides[i] + 1);
  }
  return places;
}

Shape common_shape(const Values& values) {
  Shape shape;
  for (const Value value : values) shape = broadcast_shapes(shape, value->shape);
  return shape;
}

/// For reading `x` at so many positions.
void require_elements(Value x, const Shape& positions) {
  x->graph->require(either(non_negative(product(x->shape) - 1), equal(product(positions), 0)),
                    "the tensor that is indexed is empty");
}

Values with_positions(Values inputs, const Values& positions, const Shape& shape) {
  const Value x = inputs.front();
  check(std::ssize(positions) == x->rank(), "{} indices cannot address {}", positions.size(), x);
  require_elements(x, shape);
  for (const Value position : positions) {
    check(!is_float(position->type), "indices must be integers, not {}", position->type);
    inputs.push_back(broadcast_to(cast(position, DType::Int64), shape));
  }
  return inputs;
}

Ints sorted_axes(Ints axes) {
  std::ranges::sort(axes);
  axes.erase(std::ranges::unique(axes).begin(), axes.end());
  return axes;
}

Shape leading(Value x) { return part(x->shape, 0, x->rank() - 2); }

Value broadcast_matrices(Value x, const Shape& batch) {
  return broadcast_to(x, concatenated(batch, {x->dim(-2), x->dim(-1)}));
}

}  // namespace

Value literal(Graph& graph, DType type, Shape shape, std::vector<Element> elements) {
  return graph.add({Literal{std::move(elements)}, type, std::move(shape), {}});
}

Value filled(Graph& graph, DType type, Shape shape, const Scalar& value) {
  return literal(graph, type, std::move(shape), {to_element(convert(value, type))});
}

Value scalar_like(Value x, double value) { return filled(*x->graph, x->type, {}, value); }

Value size_value(Graph& graph, const Sym& size) { return literal(graph, DType::Int64, {}, {size}); }

Value iota(Graph& graph, Shape shape, int64_t axis) {
  return graph.add({Iota{axis}, DType::Int64, std::move(shape), {}});
}

Element to_element(const Scalar& value) {
  if (const auto* integer = std::get_if<int64_t>(&value)) return Sym(*integer);
  return std::get<double>(value);
}

std::optional<Scalar> to_scalar(const Element& element) {
  const auto* integer = std::get_if<Sym>(&element);
  if (integer == nullptr) return std::get<double>(element);
  return integer->is_constant() ? std::optional<Scalar>(integer->constant()) : std::nullopt;
}

bool is_small(const Shape& shape) {
  return std::ranges::all_of(shape, &Sym::is_constant) &&
         product(shape).constant() <= kLargestLiteral;
}

std::optional<std::vector<Element>> elements_of(Value x) {
  const auto* op = x->as<Literal>();
  if (op == nullptr || !is_small(x->shape)) return std::nullopt;
  const int64_t count = product(x->shape).constant();
  return op->elements.size() == 1 ? std::vector(count, op->elements[0]) : op->elements;
}

std::optional<double> uniform_value(Value x) {
  const auto* op = x->as<Literal>();
  if (op == nullptr || op->elements.size() != 1) return std::nullopt;
  const std::optional<Scalar> value = to_scalar(op->elements[0]);
  return value ? std::optional(as_double(*value)) : std::nullopt;
}

Value reshape(Value x, Shape shape) {
  const Sym have = product(x->shape);
  const Sym want = product(shape);
  if (have != want) {
    x->graph->require(equal(have, want), "a tensor of {} elements cannot take a shape of {}",
                      {have, want});
  }
  return add(Reshape{}, x->type, std::move(shape), {x});
}

Value unsqueeze(Value x, int64_t axis) {
  Shape shape = x->shape;
  shape.insert(shape.begin() + axis, 1);
  return reshape(x, std::move(shape));
}

Value transpose(Value x, Ints order) {
  check(std::ranges::is_permutation(order, count_up(0, x->rank())),
        "[{}] is not an order of the dimensions of {}", join(order), x);
  Shape shape = permuted(x->shape, order);
  return add(Transpose{std::move(order)}, x->type, std::move(shape), {x});
}

Value move_axis(Value x, int64_t from, int64_t to) {
  Ints order = count_up(0, x->rank());
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return transpose(x, std::move(order));
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  if (a.size() < b.size()) return broadcast_shapes(b, a);
  Shape result = a;
  for (size_t i = 0; i < b.size(); ++i) {
    Sym& size = result[a.size() - b.size() + i];
    const Sym both = broadcast(size, b[i]);
    if (size.is_constant() && b[i].is_constant() && b[i] != 1 && b[i] != both) {
      fail(Fault::Argument, "the shapes {} and {} cannot be broadcast together", a, b);
    }
    size = both;
  }
  return result;
}

Value broadcast_to(Value x, const Shape& shape) {
  if (x->shape == shape) return x;
  check(x->shape.size() <= shape.size(), "{} cannot be broadcast to {}", x, shape);
  x = reshape(x, concatenated(Shape(shape.size() - x->shape.size(), 1), x->shape));
  for (int64_t i = 0; i < x->rank(); ++i) {
    const Sym& size = x->dim(i);
    x->graph->require(either(equal(size, shape[i]), equal(size, 1)),
                      "a dimension of {} cannot be broadcast to {}", {size, shape[i]});
  }
  return add(Broadcast{}, x->type, shape, {x});
}

Value slice(Value x, int64_t axis, const Sym& start, const Sym& size, int64_t step) {
  Slice op{Syms(x->rank(), 0), Ints(x->rank(), 1)};
  Shape shape = x->shape;
  op.starts.at(axis) = start;
  op.steps[axis] = step;
  shape[axis] = size;
  return add(std::move(op), x->type, std::move(shape), {x});
}

Value pad(Value x, Syms before, const Syms& after, Value fill) {
  Shape shape = x->shape;
  for (size_t i = 0; i < shape.size(); ++i) {
    shape[i] = before.at(i) + shape[i] + after.at(i);
    x->graph->require(non_negative(shape[i]), "padding leaves a dimension of {}", {shape[i]});
  }
  return add(Pad{std::move(before)}, x->type, std::move(shape), {x, fill});
}

Value concat(const Values& parts, int64_t axis) {
  const Value first = parts.at(0);
  Shape shape = first->shape;
  for (const Value next : parts) {
    check(next->rank() == first->rank() && next->type == first->type, "cannot join {} and {}",
          first, next);
    for (int64_t i = 0; i < first->rank(); ++i) {
      if (i == axis) continue;
      first->graph->require(equal(shape[i], next->dim(i)),
                            "the parts differ in dimension {}: {} and {}",
                            {i, shape[i], next->dim(i)});
      if (next->dim(i).is_constant()) shape[i] = next->dim(i);
    }
  }
  shape[axis] = sum_of(transformed(parts, [&](Value next) { return next->dim(axis); }));
  return add(Concat{axis}, first->type, std::move(shape), parts);
}

Value unfold(Value x, const Window& window) {
  const Shape places = window_places(x, window);
  const Shape kept = part(x->shape, 0, x->rank() - std::ssize(places));
  return add(Unfold{window.strides, window.dilations}, x->type,
             concatenated(concatenated(kept, places), window.size), {x});
}

Value elementwise(Opcode opcode, Values operands) {
  Shape shape = common_shape(operands);
  for (Value& operand : operands) operand = broadcast_to(operand, shape);
  const DType type = is_comparison(opcode) ? DType::Bool : operands.back()->type;
  return add(Elementwise{opcode}, type, std::move(shape), std::move(operands));
}

Value cast(Value x, DType type) { return add(Elementwise{Opcode::Cast}, type, x->shape, {x}); }

Value bitcast(Value x, DType type) {
  check(size_of(type) == size_of(x->type), "{} and {} differ in size", x->type, type);
  return type == x->type ? x : add(Elementwise{Opcode::Bitcast}, type, x->shape, {x});
}

Value gather(Value x, const Values& positions) {
  const Shape shape = common_shape(positions);
  return add(Gather{}, x->type, shape, with_positions({x}, positions, shape));
}

Value take(Value x, int64_t axis, Value indices) {
  const Shape after = part(x->shape, axis + 1, x->rank());
  const Shape shape = concatenated(concatenated(part(x->shape, 0, axis), indices->shape), after);
  const Values positions = transformed(count_up(0, x->rank()), [&](int64_t i) {
    if (i != axis) return iota(*x->graph, shape, i < axis ? i : i + indices->rank() - 1);
    return reshape(indices, concatenated(indices->shape, Shape(after.size(), 1)));
  });
  return add(Gather{}, x->type, shape, with_positions({x}, positions, shape));
}

Value scatter(Value x, Value updates, const Values& positions) {
  return add(Scatter{}, x->type, x->shape, with_positions({x, updates}, positions, updates->shape));
}

Value reduce(Opcode combiner, Value x, Ints axes) {
  Shape shape = x->shape;
  for (const int64_t axis : axes) shape.at(axis) = 1;
  return add(Reduce{combiner, sorted_axes(std::move(axes))}, x->type, std::move(shape), {x});
}

Value mean(Value x, const Ints& axes) {
  const Value sum = reduce(Opcode::Add, widened(x), axes);
  const Value count = size_value(*x->graph, product(permuted(x->shape, sorted_axes(axes))));
  return cast(sum / cast(count, sum->type), x->type);
}

Value normalize(Norm norm, Value x, Ints axes, double epsilon) {
  return add(Normalize{norm, sorted_axes(std::move(axes)), epsilon}, x->type, x->shape, {x});
}

Value matmul(Value a, Value b) {
  check(a->rank() >= 2 && b->rank() >= 2 && a->type == b->type, "cannot multiply {} by {}", a, b);
  a->graph->require(equal(a->dim(-1), b->dim(-2)),
                    "the first matrix has {} columns, but the second has {} rows",
                    {a->dim(-1), b->dim(-2)});
  const Shape batch = broadcast_shapes(leading(a), leading(b));
  return add(MatMul{}, a->type, concatenated(batch, {a->dim(-2), b->dim(-1)}),
             {broadcast_matrices(a, batch), broadcast_matrices(b, batch)});
}

Value conv(Value x, Value weights, Conv op) {
  check(x->rank() > 2 && weights->rank() == x->rank() && weights->type == x->type,
        "the weight, {}, does not fit the input, {}", weights, x);
  check(op.groups > 0, "the number of groups must be positive");
  const Sym channels = weights->dim(1) * op.groups;
  x->graph->require(equal(channels, x->dim(1)),
                    "the weight takes {} input channels, but the input has {}",
                    {channels, x->dim(1)});
  x->graph->require(equal(weights->dim(0) % op.groups, 0),
                    "{} output channels cannot be split into {} groups",
                    {weights->dim(0), op.groups});
  const Shape places =
      window_places(x, {part(weights->shape, 2, x->rank()), op.strides, op.dilations});
  return add(std::move(op), x->type, concatenated({x->dim(0), weights->dim(0)}, places),
             {x, weights});
}

Value attention(Value q, Value k, Value v, Value bias, Attention op) {
  check(std::min({q->rank(), k->rank(), v->rank()}) >= 2, "queries, keys and values are matrices");
  Graph& graph = *q->graph;
  graph.require(equal(q->dim(-1), k->dim(-1)), "queries have {} features, but keys have {}",
                {q->dim(-1), k->dim(-1)});
  graph.require(equal(k->dim(-2), v->dim(-2)), "there are {} keys, but {} values",
                {k->dim(-2), v->dim(-2)});
  const Shape batch = broadcast_shapes(broadcast_shapes(leading(q), leading(k)), leading(v));
  Values inputs =
      transformed(Values{q, k, v}, [&](Value x) { return broadcast_matrices(x, batch); });
  if (bias) inputs.push_back(broadcast_to(bias, concatenated(batch, {q->dim(-2), k->dim(-2)})));
  return add(op, q->type, concatenated(batch, {q->dim(-2), v->dim(-1)}), std::move(inputs));
}

Value sorted_places(Value rows, bool descends, const std::optional<Sym>& count) {
  return add(Sort{descends}, DType::Int64, {rows->dim(0), count.value_or(rows->dim(1))}, {rows});
}

Value scan(Value x, int64_t axis, Scan op) {
  const int64_t last = x->rank() - 1;
  const Value rows = move_axis(widened(x), axis, last);
  return cast(move_axis(add(op, rows->type, rows->shape, {rows}), last, axis), x->type);
}

Value places_of_true(Value flags) {
  const bool is_narrow = flags->dim(0).range().high <= INT32_MAX;
  const Value ones = cast(flags, is_narrow ? DType::Int32 : DType::Int64);
  return add(Compact{}, DType::Int64, {measured_count(reduce(Opcode::Add, ones, {0}))}, {flags});
}

Value sample(Value x, const Values& positions, Sample op) {
  const Shape shape = common_shape(positions);
  require_elements(x, shape);
  Values inputs{x};
  for (const Value position : positions)
    inputs.push_back(
        broadcast_to(is_float(position->type) ? position : cast(position, DType::Int64), shape));
  return add(op, x->type, shape, std::move(inputs));
}

}  // namespace ingot::ir
