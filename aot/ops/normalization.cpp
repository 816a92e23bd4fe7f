#include "aot/operators.h"

namespace ingot::aot {
namespace {

double epsilon(Call& call) { return call.real("epsilon", 1e-5F); }

Ints trailing_axes(Call& call, int64_t first) {
  const int64_t rank = call.input(0)->rank();
  return count_up(checked_axis(call.integer("axis", first), rank), rank);
}

template <Norm Kind>
Value softmax(Call& call) {
  const Value x = call.input(0);
  if (call.opset() < 13) return normalize(Kind, x, trailing_axes(call, 1));
  return normalize(Kind, x, {checked_axis(call.integer("axis", -1), x->rank())});
}

Values layer_normalization(Call& call) {
  call.ignore("stash_type");  // Statistics are float32 or better in any case.
  const Value x = call.input(0);
  const Ints axes = trailing_axes(call, -1);
  Value y =
      normalize(Norm::Standard, x, axes, epsilon(call)) * broadcast_to(call.input(1), x->shape);
  if (const Value bias = call.optional_input(2)) y = y + broadcast_to(bias, x->shape);
  if (call.layer().output_count == 1) return {y};

  const Value wide = cast(x, DType::Float32);
  const Value average = mean(wide, axes);
  const Value variance = mean((wide - average) * (wide - average), axes);
  return {y, average, 1 / unary(Opcode::Sqrt, variance + epsilon(call))};
}

Value rms_normalization(Call& call) {
  call.ignore("stash_type");
  const Value x = call.input(0);
  const Value scale = broadcast_to(call.input(1), x->shape);
  return cast(normalize(Norm::Rms, x, trailing_axes(call, -1), epsilon(call)), scale->type) * scale;
}

Value instance_normalization(Call& call) {
  const Value x = call.input(0);
  const Value y = normalize(Norm::Standard, x, count_up(2, x->rank()), epsilon(call));
  return y * per_channel(call.input(1), x) + per_channel(call.input(2), x);
}

Value group_normalization(Call& call) {
  call.ignore("stash_type");
  const Value x = call.input(0);
  const auto groups = call.attribute<int64_t>("num_groups");
  check(groups > 0 && x->rank() >= 2, "it needs a channel dimension and at least one group");
  const Value grouped = reshape(
      x, concatenated({x->dim(0), groups, x->dim(1) / groups}, part(x->shape, 2, x->rank())));
  Value y = normalize(Norm::Standard, grouped, count_up(2, grouped->rank()), epsilon(call));
  if (call.opset() >= 21) y = reshape(y, x->shape);  // Before, a group had one scale.
  return reshape(y * per_channel(call.input(1), y) + per_channel(call.input(2), y), x->shape);
}

Value batch_normalization(Call& call) {
  call.ignore("momentum");
  call.only("spatial", 1);
  call.only("training_mode", 0);
  const Value x = widened(call.input(0));
  const auto parameter = [&](size_t i) { return per_channel(cast(call.input(i), x->type), x); };
  const Value scale = parameter(1) / unary(Opcode::Sqrt, parameter(4) + epsilon(call));
  return cast((x - parameter(3)) * scale + parameter(2), call.input(0)->type);
}

}  // namespace

Operators normalization_operators() {
  return {
      {"BatchNormalization", batch_normalization},
      {"GroupNormalization", group_normalization},
      {"InstanceNormalization", instance_normalization},
      {"LayerNormalization", layer_normalization},
      {"LogSoftmax", softmax<Norm::LogSoftmax>},
      {"RMSNormalization", rms_normalization},
      {"Softmax", softmax<Norm::Softmax>},
  };
}

}  // namespace ingot::aot
