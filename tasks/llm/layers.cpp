#include "tasks/llm/layers.h"

#include <numeric>
#include <utility>

namespace ingot::tasks {
namespace {

Term features_at(Term x, Term places) {
  return x.then("Gather", {places}, {{"axis", int64_t{-1}}});
}

}  // namespace

Term Layers::vector(const std::string& name, const Shape& shape) {
  return network_.weight(name, checkpoint_.take(name, shape), INGOT_FLOAT32);
}

Term Layers::embed(Term ids, const std::string& layer, int64_t rows, int64_t width) {
  network_.name_layers(layer);
  const Matrix table = take_matrix(checkpoint_, layer, {rows, width});
  if (!table.inputs.empty())
    unreadable(table.codes.file, "its embeddings' features are out of order");
  const Term own = network_.matrix(layer, table, type_).shard(1);
  return own.rows(ids, layer).all_gathered(-1).as(INGOT_FLOAT32);
}

Layers::Weights Layers::weights_of(const Linear& layer) {
  const std::string& name = layer.name;
  const int64_t inputs = layer.inputs;
  const int64_t outputs = std::reduce(layer.outputs.begin(), layer.outputs.end());
  network_.name_layers(name);
  const Matrix stored = take_matrix(
      checkpoint_, name, layer.is_by_columns ? Shape{inputs, outputs} : Shape{outputs, inputs});
  Weights weights{name, network_.matrix(name, stored, type_)};
  if (layer.is_by_columns) weights.matrix = weights.matrix.then("Transpose");
  if (!stored.inputs.empty())
    weights.order = network_.constant(name + ".inputs", {stored.inputs, {inputs}});
  if (adapter_ != nullptr && adapter_->layers.contains(name)) {
    const auto& [a, b] = adapter_->layers.at(name);
    check(a.shape[1] == inputs && b.shape[0] == outputs,
          "'{}' is for another model: its '{}' has other sizes", adapter_->folder, name);
    adapted_.insert(name);
    weights.lora_down = network_.weight(name + ".lora_A.weight", a, type_);
    weights.lora_up = network_.weight(name + ".lora_B.weight", b, type_);
  }
  if (layer.has_bias) weights.bias = vector(name + ".bias", {outputs});
  return weights;
}

Term Layers::multiply(Term x, Term matrix) {
  return x.as(type_).then("MatMul", {matrix.then("Transpose")}).as(INGOT_FLOAT32);
}

Term Layers::product(Term x, Term in_order, const Weights& weights) {
  const Term y = multiply(in_order, weights.matrix);
  if (!weights.lora_up) return y;
  network_.name_layers(weights.name + ".lora");
  const Term sum = y + multiply(multiply(x, weights.lora_down), weights.lora_up);
  network_.name_layers(weights.name);
  return sum;
}

Term Layers::apply(Term x, const Weights& weights) {
  const Term y = product(x, weights.order ? features_at(x, weights.order) : x, weights);
  return weights.bias ? y + weights.bias : y;
}

Term Layers::linear(Term x, const Linear& layer) { return apply(x, weights_of(layer)); }

std::vector<Term> Layers::spread(Term x, const Linear& layer) {
  const Weights whole = weights_of(layer);
  const Term all = network_.ranks() == 1 ? apply(x, whole) : Term();
  int64_t end = 0;
  return transformed(layer.outputs, [&](int64_t size) {
    const int64_t start = std::exchange(end, end + size);
    if (all) return all.sliced(-1, start, end);
    Weights own = whole;
    for (Term* rows : {&own.matrix, &own.lora_up, &own.bias}) {
      if (*rows) *rows = rows->sliced(0, start, end).shard(0);
    }
    return apply(x, own);
  });
}

Term Layers::collect(Term x, const Linear& layer) {
  Weights own = weights_of(layer);
  own.matrix = own.matrix.shard(1);
  if (own.lora_down) own.lora_down = own.lora_down.shard(1);
  const Term in_order = own.order ? features_at(x.all_gathered(-1), own.order.shard(0)) : x;
  const Term y = product(x, in_order, own).all_reduced();
  return own.bias ? y + own.bias : y;
}

Term Layers::rms_norm(Term x, const std::string& layer, int64_t width, double epsilon,
                      double offset) {
  network_.name_layers(layer);
  return x.then("RMSNormalization", {vector(layer + ".weight", {width}) + offset},
                {{"epsilon", epsilon}});
}

Term Layers::layer_norm(Term x, const std::string& layer, int64_t width, double epsilon) {
  network_.name_layers(layer);
  return x.then("LayerNormalization",
                {vector(layer + ".weight", {width}), vector(layer + ".bias", {width})},
                {{"epsilon", epsilon}});
}

}  // namespace ingot::tasks
