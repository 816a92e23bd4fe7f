// Operators that ONNX once had as experiments, and that old files still hold.
#include "aot/operators.h"

namespace ingot::aot {
namespace {

Value affine(Value x, Call& call) { return x * call.real("alpha", 1) + call.real("beta", 0); }

Value times_scale(Value x, Call& call) { return x * call.real("scale", 1); }

Value scaled_tanh(Value x, Call& call) {
  return activate(Activation::ScaledTanh, x, call.attribute<double>("alpha"),
                  call.attribute<double>("beta"));
}

Value parametric_softplus(Value x, Call& call) {
  return activate(Activation::Softplus, x * call.attribute<double>("beta")) *
         call.attribute<double>("alpha");
}

Value scale_image(Value x, Call& call) {
  if (!call.has("bias")) return times_scale(x, call);
  const auto biases = call.attribute<Reals>("bias");
  const Value bias =
      literal(call.graph(), x->type, {std::ssize(biases)}, {biases.begin(), biases.end()});
  return times_scale(x, call) + per_channel(bias, x);
}

template <Value (*Formula)(Value x, Call& call)>
Value on_reals(Call& call) {
  const Value x = call.input(0);
  check(is_float(x->type), "it takes floating-point input");
  return cast(Formula(widened(x), call), x->type);
}

Value crop_image(Call& call) {
  Value x = call.input(0);
  const auto border = call.attribute<Ints>("border");
  const Ints size = call.list("scale", {});
  check(x->rank() == 4 && border.size() == 4 && (size.empty() || size.size() == 2) &&
            std::ranges::min(concatenated(border, size)) >= 0,
        "it needs images, 4 borders, and 2 sizes or none, of which none is negative");
  for (const int64_t axis : {2, 3}) {
    const Sym start = border[3 - axis];  // The borders are left, top, right and bottom.
    const Sym length = size.empty() ? x->dim(axis) - start - border[5 - axis] : Sym(size[axis - 2]);
    call.graph().require(non_negative(length) * non_negative(x->dim(axis) - start - length),
                         "a side of {} is too short for this crop", {x->dim(axis)});
    x = slice(x, axis, start, length);
  }
  return x;
}

Value dynamic_slice(Call& call) { return call.hand_on("Slice", call.inputs_up_to(4))[0]; }

}  // namespace

Operators retired_operators() {
  return {
      {"Affine", on_reals<affine>},
      {"Crop", crop_image},
      {"DynamicSlice", dynamic_slice},
      {"ImageScaler", on_reals<scale_image>},
      {"ParametricSoftplus", on_reals<parametric_softplus>},
      {"Scale", on_reals<times_scale>},
      {"ScaledTanh", on_reals<scaled_tanh>},
  };
}

}  // namespace ingot::aot
