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

Value hardmax(Call& call) {
  const Value x = call.input(0);
  const int64_t axis = checked_axis(call.integer("axis", call.opset() < 13 ? 1 : -1), x->rank());
  const int64_t end = call.opset() < 13 ? x->rank() : axis + 1;
  const Value rows = with_axes_as(x, axis, end - axis, {product(part(x->shape, axis, end))});
  const Value best = first_true(find_extremes(Opcode::Max, rows, {axis}), axis);
  return reshape(cast(equal(iota(call.graph(), rows->shape, axis), best), x->type), x->shape);
}

Value variance_of(Value x, const Ints& axes) {
  const Value deviation = x - mean(x, axes);
  return mean(deviation * deviation, axes);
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
  return {y, mean(wide, axes), 1 / unary(Opcode::Sqrt, variance_of(wide, axes) + epsilon(call))};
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

Values batch_normalization(Call& call) {
  const Shape& shape = call.input(0)->shape;
  const Value x = widened(shape.size() == 1 ? unsqueeze(call.input(0), 1) : call.input(0));
  // Old converters wrote spatial = 0 beside one value for each channel, so the shapes decide.
  const bool is_per_channel = call.flag("spatial", true) || call.input(1)->rank() < 2;
  const auto parameter = [&](size_t i) {
    const Value values = cast(call.input(i), x->type);
    return is_per_channel ? per_channel(values, x) : placed_at(values, 1, x->rank());
  };
  const auto with_statistics = [&](Value average, Value variance) {
    const Value scale = parameter(1) / unary(Opcode::Sqrt, variance + epsilon(call));
    return cast(reshape((x - average) * scale + parameter(2), shape), call.input(0)->type);
  };
  const double momentum = call.real("momentum", 0.9);
  const bool is_old = call.opset() < 14;  // Then, asking for the statistics meant training.
  if (!call.flag("training_mode", is_old && call.layer().output_count > 1))
    return {with_statistics(parameter(3), parameter(4))};

  const Ints axes = concatenated({0}, is_per_channel ? count_up(2, x->rank()) : Ints());
  const Value average = mean(x, axes);
  const Value variance = variance_of(x, axes);
  const auto like_input = [&](size_t i, Value statistic) {
    return cast(reshape(statistic, call.input(i)->shape), call.input(i)->type);
  };
  const auto running = [&](size_t i, Value now) {
    return like_input(i, parameter(i) * momentum + now * (1 - momentum));
  };
  Values outputs{with_statistics(average, variance), running(3, average), running(4, variance)};
  if (is_old) outputs.insert(outputs.end(), {like_input(3, average), like_input(4, variance)});
  return outputs;
}

Value mean_variance_normalization(Call& call) {
  const Value x = widened(call.input(0));
  Ints axes = checked_axes(call.list("axes", {0, 2, 3}), x->rank());
  const bool is_old = call.opset() < 9;
  if (axes.empty() || (is_old && call.flag("across_channels"))) axes = count_up(0, x->rank());
  if (is_old && !call.flag("normalize_variance", true))
    return cast(x - mean(x, axes), call.input(0)->type);
  const Value spread = unary(Opcode::Sqrt, variance_of(x, axes)) + call.real("epsilon", 1e-9F);
  return cast((x - mean(x, axes)) / spread, call.input(0)->type);
}

Value lp_normalization(Call& call) {
  const Value x = widened(call.input(0));
  const auto p = static_cast<double>(call.integer("p", 2));
  check(p == 1 || p == 2, "p must be 1 or 2");
  const Ints axes{checked_axis(call.integer("axis", -1), x->rank())};
  const Value norm = magnitude_to(sum(magnitude_to(x, p), axes), 1 / p);
  return cast(where(is_zero(norm), scalar_like(x, 0), x / norm), call.input(0)->type);
}

Value local_response_normalization(Call& call) {
  const Value x = widened(call.input(0));
  const auto size = call.attribute<int64_t>("size");
  check(size > 0 && x->rank() >= 2, "it needs a channel dimension and a positive size");
  const int64_t last = x->rank() - 1;
  const Value squares =
      window_on(move_axis(x * x, 1, last), last, -((size - 1) / 2), x->dim(1) + size - 1);
  const Value sums = without_axes(sum(unfold(squares, {{size}, {1}, {1}}), {last + 1}), {last + 1});
  const Value base =
      move_axis(sums, last, 1) * (call.real("alpha", 1e-4F) / static_cast<double>(size)) +
      call.real("bias", 1);
  return cast(x / elementwise(Opcode::Pow, {base, scalar_like(x, call.real("beta", 0.75))}),
              call.input(0)->type);
}

}  // namespace

Operators normalization_operators() {
  return {
      {"BatchNormalization", batch_normalization},
      {"GroupNormalization", group_normalization},
      {"Hardmax", hardmax},
      {"InstanceNormalization", instance_normalization},
      {"LRN", local_response_normalization},
      {"LayerNormalization", layer_normalization},
      {"LogSoftmax", softmax<Norm::LogSoftmax>},
      {"LpNormalization", lp_normalization},
      {"MeanVarianceNormalization", mean_variance_normalization},
      {"RMSNormalization", rms_normalization},
      {"SimplifiedLayerNormalization", rms_normalization},  // As ONNX Runtime's tools write it.
      {"Softmax", softmax<Norm::Softmax>},
  };
}

}  // namespace ingot::aot
