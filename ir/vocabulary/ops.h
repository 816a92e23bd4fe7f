// The vocabulary that lowerings and passes are written in: free functions that add nodes.
// They work out shapes, broadcast as NumPy does, and record what they need of unknown sizes.
#pragma once

#include "ir/graph.h"

namespace ingot::ir {

// Sources

Value literal(Graph& graph, DType type, Shape shape, std::vector<Element> elements);
Value filled(Graph& graph, DType type, Shape shape, const Scalar& value);
/// A scalar of the type of `x`.
Value scalar_like(Value x, double value);
/// An int64 scalar.
Value size_value(Graph& graph, const Sym& size);
Value iota(Graph& graph, Shape shape, int64_t axis);

Element to_element(const Scalar& value);
/// Gives nothing for an element that depends on sizes.
std::optional<Scalar> to_scalar(const Element& element);
/// Every element of a literal whose shape is known and small.
std::optional<std::vector<Element>> elements_of(Value x);
/// The number that fills a literal.
std::optional<double> uniform_value(Value x);

// Views

Value reshape(Value x, Shape shape);
Value unsqueeze(Value x, int64_t axis);
Value transpose(Value x, Ints order);
Value move_axis(Value x, int64_t from, int64_t to);
/// Swaps the last two dimensions.
inline Value transposed(Value x) { return move_axis(x, x->rank() - 1, x->rank() - 2); }
Shape broadcast_shapes(const Shape& a, const Shape& b);
Value broadcast_to(Value x, const Shape& shape);
Value slice(Value x, int64_t axis, const Sym& start, const Sym& size, int64_t step = 1);
Value pad(Value x, Syms before, const Syms& after, Value fill);
Value concat(const Values& parts, int64_t axis);

struct Window {
  Shape size;
  Ints strides;
  Ints dilations;
};

Value unfold(Value x, const Window& window);

// Computations

Value elementwise(Opcode opcode, Values operands);
Value cast(Value x, DType type);
Value bitcast(Value x, DType type);
/// In the type that arithmetic is done in, for steps whose intermediate values need range.
inline Value widened(Value x) { return cast(x, arithmetic_type(x->type)); }

/// `positions` are broadcast together, one for each dimension of `x`.
Value gather(Value x, const Values& positions);
/// Replaces dimension `axis` with the dimensions of `indices`.
Value take(Value x, int64_t axis, Value indices);
Value scatter(Value x, Value updates, const Values& positions);

Value reduce(Opcode combiner, Value x, Ints axes);
Value mean(Value x, const Ints& axes);
Value normalize(Norm norm, Value x, Ints axes, double epsilon = 0);
/// Both have two or more dimensions, and the leading ones are broadcast.
Value matmul(Value a, Value b);
Value conv(Value x, Value weights, Conv op);
/// `bias` may be null.
Value attention(Value q, Value k, Value v, Value bias, Attention op);

/// For each row, the places of its first `count` items in order, or of all. See Sort.
Value sorted_places(Value rows, bool descends = false, const std::optional<Sym>& count = {});
/// In float32 or better.
Value scan(Value x, int64_t axis, Scan op = {});
/// The places of the true elements of a list, in order. Their number is a data-dependent size.
Value places_of_true(Value flags);
/// As `gather`. The last positions may be reals.
Value sample(Value x, const Values& positions, Sample op);

inline Value unary(Opcode opcode, Value x) { return elementwise(opcode, {x}); }
inline Value operator-(Value x) { return unary(Opcode::Neg, x); }
inline Value operator+(Value a, Value b) { return elementwise(Opcode::Add, {a, b}); }
inline Value operator-(Value a, Value b) { return elementwise(Opcode::Sub, {a, b}); }
inline Value operator*(Value a, Value b) { return elementwise(Opcode::Mul, {a, b}); }
inline Value operator/(Value a, Value b) { return elementwise(Opcode::Div, {a, b}); }
inline Value operator+(Value a, double b) { return a + scalar_like(a, b); }
inline Value operator-(Value a, double b) { return a - scalar_like(a, b); }
inline Value operator*(Value a, double b) { return a * scalar_like(a, b); }
inline Value operator/(double a, Value b) { return scalar_like(b, a) / b; }
inline Value minimum(Value a, Value b) { return elementwise(Opcode::Min, {a, b}); }
inline Value maximum(Value a, Value b) { return elementwise(Opcode::Max, {a, b}); }
inline Value less(Value a, Value b) { return elementwise(Opcode::Less, {a, b}); }
inline Value is_negative(Value x) { return less(x, scalar_like(x, 0)); }
inline Value equal(Value a, Value b) { return elementwise(Opcode::Equal, {a, b}); }
inline Value is_nan(Value x) { return unary(Opcode::Not, equal(x, x)); }
inline Value where(Value test, Value a, Value b) {
  return elementwise(Opcode::Select, {test, a, b});
}
inline Value clamp(Value x, double low, double high) {
  return minimum(maximum(x, scalar_like(x, low)), scalar_like(x, high));
}

/// Literals of integers up to this size are folded; so shapes never reach a kernel.
constexpr int64_t kLargestLiteral = 64;
/// Whether a shape is fixed, and of no more elements than that.
bool is_small(const Shape& shape);

}  // namespace ingot::ir
