#include "jit/lower/operations.h"

#include "codegen/program.h"
#include "ir/vocabulary/conversions.h"
#include "ir/vocabulary/ops.h"

namespace ingot::jit {
namespace {

Shape product_shape(Value a, Value b) {
  return concatenated(broadcast_shapes(batch_of(a), batch_of(b)), {a->dim(-2), b->dim(-1)});
}

Value without_broadcast(Value x) {
  const bool repeats_matrices = x->is<Broadcast>() && x->inputs[0]->dim(-1) == x->dim(-1) &&
                                x->inputs[0]->dim(-2) == x->dim(-2);
  return repeats_matrices ? x->inputs[0] : x;
}

/// [G, M / G, C, ...] as [G, M / G, ... * C].
Value flatten_filters(Value filters) {
  const Sym depth = product(part(filters->shape, 2, filters->rank()));
  return reshape(move_axis(filters, 2, last_axis(filters)),
                 {filters->dim(0), filters->dim(1), depth});
}

Value split_axis(Value x, int64_t axis, const Sym& outer) {
  Shape shape = unsqueeze(x, axis)->shape;
  shape[axis] = outer;
  shape[axis + 1] = x->dim(axis) / outer;
  return reshape(x, std::move(shape));
}

/// `x` in a buffer of its own, along whose `axis` memory runs.
Value stored_along(Value x, int64_t axis) {
  return move_axis(copy(move_axis(x, axis, last_axis(x))), last_axis(x), axis);
}

/// The same with channels up to a multiple of `unit`. Its margins stay a view.
Value with_more_channels(Value x, int64_t unit) {
  if (!x->is<Pad>() || !is_view(x) || x->dim(1) != x->inputs[0]->dim(1) ||
      x->as<Pad>()->before[1] != 0)
    return stored_along(pad_to_multiple(x, 1, unit), 1);
  const Value inner = with_more_channels(x->inputs[0], unit);
  Shape shape = x->shape;
  shape[1] = inner->dim(1);
  return x->graph->add({x->op, x->type, shape, {inner, x->inputs[1]}});
}

/// Whether `x` is the result of attention with its heads moved. Attention can as well write it so.
bool is_rearranged_attention(Value x) {
  bool is_moved = false;
  for (; x->is<Reshape, Transpose, Slice>(); x = x->inputs[0])
    is_moved = is_moved || x->is<Transpose>();
  return is_moved && x->is<Attention>();
}

/// Some models join attention's heads feature by feature. The terms of a product may come in any
/// order, so this puts the features last again, and the weights' rows in that order too.
void keep_heads_whole(Value& a, Value& b) {
  Value moved = a;
  while (moved->is<Reshape>()) moved = moved->inputs[0];
  if (!is_rearranged_attention(a) || !moved->is<Transpose>()) return;
  const int64_t axis = moved->rank() - 2;
  const Shape depth = part(moved->shape, axis, axis + 2);
  if (moved->as<Transpose>()->order[axis] != axis + 1 || product(depth) != a->dim(-1)) return;
  a = reshape(transposed(moved), a->shape);
  const Value rows = split_axis(b, b->rank() - 2, depth[0]);
  b = reshape(move_axis(rows, b->rank() - 1, b->rank() - 2), b->shape);
}

/// [N, C, ..., W] as [N, taps * C, ..., places], with the last axis's windows written out.
Value with_taps_as_channels(Value x, const Window& along) {
  const Value windows = move_axis(unfold(x, along), x->rank(), 1);
  return reshape(windows, concatenated({x->dim(0), x->dim(1) * along.size[0]},
                                       part(windows->shape, 3, windows->rank())));
}

}  // namespace

Value pad_to_multiple(Value x, int64_t axis, int64_t unit) {
  if (x->dim(axis).divisor() % unit == 0) return x;
  Syms after(x->rank());
  after[axis] = ceil_div(x->dim(axis), Sym(unit)) * unit - x->dim(axis);
  return pad(x, Syms(x->rank()), after, scalar_like(x, 0));
}

int64_t ProductLowering::piece_width(DType type) const {
  return target_.is_gpu() ? codegen::kVectorBytes / size_of(type) : 1;
}

/// Rows that start on a sector, or that fill TMA's boxes, are worth a few more zeros if a kernel is
/// yet to write them. Zeros in the last step of a plain product cost no arithmetic.
std::optional<int64_t> ProductLowering::rounder_unit(Value x, int64_t axis, bool has_taps) const {
  constexpr int64_t kSectorBytes = 32;
  constexpr int64_t kBoxBytes = 128;
  if (!target_.is_gpu() || sums_ || !x->dim(axis).is_constant() ||
      base_of(x)->is<Input, Weight, Concat>() || layouts_.minor_axis(base_of(x)))
    return std::nullopt;
  const int64_t depth = x->dim(axis).constant();
  const int64_t spare = depth / (has_taps && !target_.has(codegen::Feature::Wgmma) ? 16 : 7);
  for (const auto& [bytes, most] :
       {std::pair(kBoxBytes, target_.has(codegen::Feature::Tma) ? spare : 0),
        {kSectorBytes, spare},
        {codegen::kVectorBytes, depth / 3}}) {
    const int64_t unit = bytes / size_of(x->type);
    if (depth % unit == 0) break;
    if (round_up(depth, unit) - depth <= most) return unit;
  }
  return std::nullopt;
}

Value ProductLowering::add(Node product) {
  const Value y = product.inputs[0]->graph->add(std::move(product));
  if (target_ == target_.exact()) layouts_.keep_exact(y);
  return y;
}

/// What both operands repeat is computed once.
Value ProductLowering::multiply(Value a, Value b, bool b_is_constant) {
  const Shape shape = product_shape(a, b);
  if (a->dim(-1) == 0) return filled(*a->graph, sums_.value_or(a->type), shape, 0.0);
  return broadcast_to(multiply_once(without_broadcast(a), without_broadcast(b), b_is_constant),
                      shape);
}

Value ProductLowering::multiply_once(Value a, Value b, bool b_is_constant) {
  const Shape shape = product_shape(a, b);
  const DType type = sums_.value_or(a->type);
  if (product(batch_of(b)) == 1) {
    // One matrix for the whole batch: the batch is just more rows.
    a = reshape(a, {product(part(shape, 0, std::ssize(shape) - 1)), a->dim(-1)});
    b = reshape(b, {b->dim(-2), b->dim(-1)});
  }
  const bool has_kernel = sums_ || (is_float(type) && type != DType::Float64);
  if (!has_kernel || (a->dim(-2) == 1 && !expands_as_product(b)) || b->dim(-1) == 1) {
    return reshape(multiply_by_reducing(a, b, b_is_constant), shape);
  }
  const int64_t width = piece_width(a->type);
  const Sym wanted = b->dim(-1);
  if (target_.is_gpu() && b_is_constant && !layouts_.is_expanded_in_registers(base_of(b))) {
    const Value given = b;
    keep_heads_whole(a, b);
    if (const std::optional<int64_t> unit = rounder_unit(a, last_axis(a), false)) {
      a = copy(pad_to_multiple(a, last_axis(a), *unit));
      b = pad_to_multiple(b, b->rank() - 2, *unit);
    }
    constexpr int64_t kGroup = 32;  // In which TMA takes columns.
    if (target_.has(codegen::Feature::Tma) && is_16_bit_float(b->type) &&
        wanted.range().low > 2 * kGroup)
      b = pad_to_multiple(b, last_axis(b), kGroup);
    if (b != given) b = stored_along(pad_to_multiple(b, b->rank() - 2, width), b->rank() - 2);
  }
  if (is_rearranged_attention(a)) a = copy(a);
  a = layouts_.demand(pad_to_multiple(a, last_axis(a), width), last_axis(a), width);
  if (target_.is_gpu()) {
    b = layouts_.demand(pad_to_multiple(b, b->rank() - 2, width), b->rank() - 2, width);
  } else if (!layouts_.is_expanded_in_registers(base_of(b))) {
    b = b_is_constant ? in_panels(b) : layouts_.demand(b, last_axis(b), 1);
  }
  const Shape batch = broadcast_shapes(batch_of(a), batch_of(b));
  const auto with_batch = [&](const Sym& rows, const Sym& columns) {
    return concatenated(batch, {rows, columns});
  };
  const Values operands = transformed(
      Values{a, b}, [&](Value x) { return broadcast_to(x, with_batch(x->dim(-2), x->dim(-1))); });
  const Value y = add({MatMul{}, type, with_batch(a->dim(-2), b->dim(-1)), operands});
  return reshape(slice(y, last_axis(y), 0, wanted), shape);
}

/// Even for one row, tensor cores leave more of a GPU's time for expanding, and a CPU's product
/// reads each scale once for several weights.
bool ProductLowering::expands_as_product(Value b) const {
  return layouts_.is_expanded_in_registers(base_of(b)) &&
         (!target_.is_gpu() ||
          (is_16_bit_float(b->type) && codegen::uses_tensor_cores(b->type, target_)));
}

Value ProductLowering::multiply_by_reducing(Value a, Value b, bool b_is_constant) {
  Value columns = transposed(b);
  if (b_is_constant) columns = layouts_.demand(columns, last_axis(columns), 1);
  if (sums_) std::tie(a, columns) = std::pair(converted(a, *sums_), converted(columns, *sums_));
  const Value terms = unsqueeze(a, a->rank() - 1) * unsqueeze(columns, columns->rank() - 2);
  return reduce(Opcode::Add, terms, {last_axis(terms)});
}

/// `b`, stored as the CPU's kernel reads it: a few columns at a time, from top to bottom.
Value ProductLowering::in_panels(Value b) {
  const int64_t axis = last_axis(b);
  const Value padded = pad_to_multiple(b, axis, target_.panel_width());
  const Value panels = split_axis(padded, axis, padded->dim(axis) / target_.panel_width());
  const Value stored = move_axis(copy(move_axis(panels, axis, axis - 1)), axis - 1, axis);
  return slice(reshape(stored, padded->shape), axis, 0, b->dim(axis));
}

/// Takes [N, G, C, ...].
Value ProductLowering::with_channels_last(Value x) {
  const int64_t width = piece_width(x->type);
  return layouts_.demand(pad_to_multiple(x, 2, width), 2, width);
}

Value ProductLowering::convolve(Value x, Value weights, const Conv& op, bool weights_are_constant) {
  // Such a group would leave a tensor core's tile almost empty.
  const bool is_narrow = target_.is_gpu() && !sums_ && weights->dim(1).range().high <= 4 &&
                         weights->dim(0).range().high <= 8 * op.groups;
  if (op.groups > 1 && (weights->dim(1) == 1 || is_narrow))
    return convolve_directly(x, weights, op, weights_are_constant);
  const int64_t rank = x->rank();
  const bool has_taps = product(part(weights->shape, 2, rank)) != 1;
  if (const auto unit = rounder_unit(x, 1, has_taps);
      unit && op.groups == 1 && base_of(weights)->is<Weight>()) {
    x = with_more_channels(x, *unit);
    weights = with_more_channels(weights, *unit);
  }
  if (is_rearranged_attention(x)) x = stored_along(x, 1);
  const Window window{part(weights->shape, 2, rank), op.strides, op.dilations};
  const Shape places = part(unfold(x, window)->shape, 2, rank);
  Value image = split_axis(x, 1, op.groups);
  Value filters = split_axis(weights, 0, op.groups);

  // Windows are read from the image, unless writing them out is smaller than padding its channels.
  const int64_t width = piece_width(x->type);
  const Sym written = product(places) * product(part(weights->shape, 1, rank));
  const Sym padded = product(part(pad_to_multiple(image, 2, width)->shape, 2, rank + 1));
  if (weights->dim(1).divisor() % width == 0 ||
      estimate(written, codegen::kTypicalSize) > estimate(padded, codegen::kTypicalSize)) {
    // A few channels would be mostly padding, which a row of taps fills better.
    const Sym row = weights->dim(1) * weights->dim(-1);
    const auto in_pieces = [&](const Sym& size) { return estimate(ceil_div(size, Sym(width)), 1); };
    if (op.groups == 1 &&
        2 * in_pieces(row) < in_pieces(weights->dim(1)) * estimate(weights->dim(-1), 1)) {
      Conv rest = op;
      rest.strides.back() = rest.dilations.back() = 1;
      return convolve(with_taps_as_channels(
                          x, {{weights->dim(-1)}, {op.strides.back()}, {op.dilations.back()}}),
                      with_taps_as_channels(weights, {{weights->dim(-1)}, {1}, {1}}), rest,
                      weights_are_constant);
    }
    image = with_channels_last(image);
    filters = pad_to_multiple(filters, 2, width);
  }

  // [N, G, C, places..., taps...] as [G, N * places, taps * C]
  const Value windows = unfold(image, window);
  Value b = transposed(flatten_filters(filters));
  if (weights_are_constant && target_.is_gpu()) b = keep_packed(b, 1, target_, layouts_);
  const Value a = reshape(move_axis(move_axis(windows, 2, last_axis(windows)), 1, 0),
                          {op.groups, x->dim(0) * product(places), b->dim(1)});
  const Value y = reshape(multiply(a, b, weights_are_constant),
                          concatenated(concatenated({op.groups, x->dim(0)}, places), {b->dim(2)}));
  return reshape(move_axis(move_axis(y, 0, 1), rank, 2),
                 concatenated({x->dim(0), weights->dim(0)}, places));
}

Value ProductLowering::convolve_directly(Value x, Value weights, const Conv& op,
                                         bool weights_are_constant) {
  const int64_t rank = x->rank();
  const Window window{part(weights->shape, 2, rank), op.strides, op.dilations};
  layouts_.try_demand(x, 1, 1);
  if (weights_are_constant) weights = layouts_.demand(weights, 0, 1);

  // [N, a group's channels, filters, ...]: each channel, once for each filter that reads it.
  const Shape filters{weights->dim(1), weights->dim(0)};
  const Value channels = unsqueeze(move_axis(split_axis(x, 1, op.groups), 2, 1), 3);
  Shape shape = channels->shape;
  shape[3] = weights->dim(0) / op.groups;
  const Value repeated =
      reshape(broadcast_to(channels, shape),
              concatenated(concatenated({x->dim(0)}, filters), part(x->shape, 2, rank)));
  const Value windows = unfold(repeated, window);
  const Value taps = reshape(move_axis(weights, 1, 0),
                             concatenated(concatenated(filters, Shape(rank - 2, 1)), window.size));
  const Value sums =
      reduce(Opcode::Add, windows * taps, concatenated({1}, count_up(rank + 1, windows->rank())));
  return reshape(sums, concatenated({x->dim(0)}, part(windows->shape, 2, rank + 1)));
}

}  // namespace ingot::jit
