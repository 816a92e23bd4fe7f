// How badly scores of [N, classes, ...] fit labels of [N, ...].
#include "aot/operators.h"

namespace ingot::aot {
namespace {

Value loss_of(Call& call, Value log_likelihoods) {
  Value labels = cast(call.input(1), DType::Int64);
  check(labels->rank() > 0 && labels->rank() + 1 == log_likelihoods->rank(),
        "the labels need the dimensions of the scores, but for the classes");
  labels = broadcast_to(labels, concatenated({log_likelihoods->dim(0)},
                                             part(log_likelihoods->shape, 2, labels->rank() + 1)));
  Value counts = filled(call.graph(), DType::Bool, labels->shape, 1.0);
  if (call.has("ignore_index")) {
    const Value ignored = size_value(call.graph(), call.attribute<int64_t>("ignore_index"));
    counts = unary(Opcode::Not, equal(labels, ignored));
    labels = or_zero(counts, labels);
  }
  const Value chosen = without_axes(take_along(log_likelihoods, 1, unsqueeze(labels, 1)), {1});
  const Value weights =
      call.optional_input(2) ? widened(gather(call.input(2), {labels})) : scalar_like(chosen, 1);
  const Value losses = or_zero(counts, -chosen * weights);

  const std::string reduction = call.choice("reduction", {"mean", "sum", "none"});
  const auto total = [](Value x) { return reshape(sum(x, count_up(0, x->rank())), {}); };
  if (reduction == "none") return losses;
  return reduction == "sum" ? total(losses) : total(losses) / total(or_zero(counts, weights));
}

Value negative_log_likelihood(Call& call) {
  return cast(loss_of(call, widened(call.input(0))), call.input(0)->type);
}

Values cross_entropy(Call& call) {
  const Value scores = call.input(0);
  const Value logs =
      normalize(Norm::LogSoftmax, widened(scores), {checked_axis(1, scores->rank())});
  return {cast(loss_of(call, logs), scores->type), cast(logs, scores->type)};
}

}  // namespace

Operators loss_operators() {
  return {{"NegativeLogLikelihoodLoss", negative_log_likelihood},
          {"SoftmaxCrossEntropyLoss", cross_entropy}};
}

}  // namespace ingot::aot
