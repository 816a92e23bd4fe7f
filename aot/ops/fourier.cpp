// Fourier transforms of signals, whose last axis has the real and the imaginary part.

#include "aot/branching.h"
#include "aot/operators.h"
#include "ir/vocabulary/flow.h"
#include "support/error.h"

namespace ingot::aot {
namespace {

/// `x` ends in a dimension of 1 for real numbers, or of 2.
Value as_complex(Value x) {
  check(x->rank() >= 2 && is_float(x->type),
        "it needs a signal of reals, with 1 or 2 in its last dimension");
  x->graph->require(either(equal(x->dim(-1), 1), equal(x->dim(-1), 2)),
                    "its last dimension is {}, but must be 1 or 2", {x->dim(-1)});
  return window_on(widened(x), x->rank() - 1, 0, 2);
}

/// Along the dimension before the last.
Value transform_rows(Value z) {
  const Shape rows{product(part(z->shape, 0, z->rank() - 2)), z->dim(-2), 2};
  return reshape(z->graph->add({Fft{}, z->type, rows, {reshape(z, rows)}}), z->shape);
}

/// The whole spectrum of a real signal, from its first half.
Value mirrored(Value half, const Sym& length) {
  const int64_t axis = half->rank() - 2;
  const Value place = iota(*half->graph, {length}, 0);
  const Value mirror = size_like(place, length) - place;
  const Value z = take(window_on(half, axis, 0, length / 2 + 1), axis, minimum(place, mirror));
  return where(unsqueeze(less(mirror, place), 1), conjugate(z), z);
}

Value transform_along(Call& call, int64_t axis) {
  const Value x = call.input(0);
  const bool is_inverse = call.flag("inverse");
  const bool is_one_sided = call.flag("onesided");
  const int64_t along = x->rank() - 2;
  const Value z = move_axis(as_complex(x), axis, along);
  const Sym usual = is_inverse && is_one_sided ? (x->dim(axis) - 1) * 2 : x->dim(axis);
  const Sym length = call.optional_input(1) ? call.size(1) : usual;
  call.graph().require(non_negative(length - 1), "the signal has a length of {}", {length});
  Value y = is_inverse && is_one_sided ? mirrored(z, length) : window_on(z, along, 0, length);
  y = is_inverse ? conjugate(transform_rows(conjugate(y))) / size_like(y, length)
                 : transform_rows(y);
  if (is_one_sided) y = is_inverse ? part_of(y, 0) : slice(y, along, 0, length / 2 + 1);
  return cast(move_axis(y, along, axis), x->type);
}

Value discrete_transform(Call& call) {
  const int64_t rank = call.input(0)->rank();
  const Sym axis = call.opset() < 20        ? checked_axis(call.integer("axis", 1), rank)
                   : call.optional_input(2) ? call.axis(2, rank)
                                            : checked_axis(-2, rank);
  call.graph().require(non_negative(rank - 2 - axis), "the last axis holds a number's two parts");
  call.optional_input(1);
  return for_each_index(call.graph(), axis, rank - 1,
                        [&](int64_t i) { return transform_along(call, i); });
}

Value short_time_transform(Call& call) {
  const Value signal = call.input(0)->rank() == 2 ? unsqueeze(call.input(0), 2) : call.input(0);
  check(signal->rank() == 3, "it needs a batch of signals");
  const Value window = call.optional_input(2);
  const Sym step = call.size(1);
  const Sym length = call.optional_input(3) ? call.size(3)
                     : window               ? product(window->shape)
                                            : signal->dim(1);
  call.graph().require(non_negative(min(step, length) - 1) * non_negative(signal->dim(1) - length),
                       "a signal of {} has no frames of {} in steps of {}",
                       {signal->dim(1), length, step});
  const Shape frames{(signal->dim(1) - length) / step + 1, length};
  const Value start = iota(call.graph(), frames, 0);
  Value z =
      take(as_complex(signal), 1, start * size_like(start, step) + iota(call.graph(), frames, 1));
  if (window) z = z * unsqueeze(cast(with_shape(window, {length}), z->type), 1);
  return cast(slice(transform_rows(z), 2, 0, call.flag("onesided", true) ? length / 2 + 1 : length),
              signal->type);
}

}  // namespace

Operators fourier_operators() {
  return {{"DFT", discrete_transform}, {"STFT", short_time_transform}};
}

}  // namespace ingot::aot
