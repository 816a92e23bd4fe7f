// Layers that carry a state along a sequence, in float32 or better.

#include <cmath>

#include "aot/operators.h"
#include "ir/vocabulary/flow.h"
#include "support/error.h"

namespace ingot::aot {
namespace {

struct NamedActivation {
  std::string_view name;
  Activation kind;
  std::optional<double> alpha{};  ///< The default, if it takes one.
  std::optional<double> beta{};
};

constexpr auto kActivations = std::to_array<NamedActivation>({
    {"Affine", Activation::Affine, 1, 0},
    {"Elu", Activation::Elu, 1},
    {"HardSigmoid", Activation::HardSigmoid, 0.2, 0.5},
    {"LeakyRelu", Activation::LeakyRelu, 0.01},
    {"Relu", Activation::Relu},
    {"ScaledTanh", Activation::ScaledTanh, 1, 1},
    {"Sigmoid", Activation::Sigmoid},
    {"Softplus", Activation::Softplus},
    {"Softsign", Activation::Softsign},
    {"Tanh", Activation::Tanh},
    {"ThresholdedRelu", Activation::ThresholdedRelu, 1},
});

/// Each function that takes an alpha or a beta has the next of that list.
void read_activations(Call& call, const Names& usual, int64_t directions, Recurrence& op) {
  const int64_t count = op.activation_count() * directions;
  const Names names = call.has("activations")
                          ? ingot::split(call.attribute<std::string>("activations"), ',')
                          : concatenated(usual, usual);
  check(std::ssize(names) >= count, "it needs {} activations", count);
  const auto reader = [&](const std::string& key) {
    return [given = call.has(key) ? call.attribute<Reals>(key) : Reals(),
            next = size_t{0}](std::optional<double> otherwise) mutable {
      return otherwise && next < given.size() ? given[next++] : otherwise.value_or(0);
    };
  };
  auto next_alpha = reader("activation_alpha");
  auto next_beta = reader("activation_beta");
  for (const std::string& name : part(names, 0, count)) {
    const auto* found = std::ranges::find(kActivations, name, &NamedActivation::name);
    check(found != kActivations.end(), "'{}' is not one of ONNX's activations for it", name);
    op.activations.push_back(found->kind);
    op.alphas.push_back(next_alpha(found->alpha));
    op.betas.push_back(next_beta(found->beta));
  }
}

Value read_lengths(Call& call, const Sym& steps, const Sym& batch) {
  if (!call.optional_input(4)) return broadcast_to(size_value(call.graph(), steps), {batch});
  const Value lengths = with_shape(cast(call.input(4), DType::Int64), {batch});
  const Value misfits = unary(Opcode::Not, is_within(lengths, steps + 1));
  call.graph().require(equal(measured(sum(cast(misfits, DType::Int64), {0})), 0),
                       "sequence_lens must be from 0 to {}", {steps});
  return lengths;
}

/// The input's share of the gates is one product for all steps, and the rest is a Recurrence.
Values recur(Call& call, Recurrence op, const Names& usual_activations) {
  Graph& graph = call.graph();
  const std::string direction = call.choice("direction", {"forward", "reverse", "bidirectional"});
  const int64_t directions = direction == "bidirectional" ? 2 : 1;
  op.ends_backward = direction != "forward";
  op.clip = call.real("clip", INFINITY);
  read_activations(call, usual_activations, directions, op);

  const bool is_batch_first = call.flag("layout");
  const auto in_layout = [&](Value x) {
    check(x->rank() == 3, "its input and its states need 3 dimensions");
    return is_batch_first ? move_axis(x, 0, 1) : x;
  };
  const Value x = in_layout(call.input(0));
  check(is_float(x->type) && call.input(2)->type == x->type, "it takes reals of one type");
  const Sym& steps = x->dim(0);
  const Sym& batch = x->dim(1);
  const Sym hidden = call.input(2)->rank() == 3 ? call.input(2)->dim(2) : 0;
  const Sym width = hidden * op.gate_count();
  if (call.has("hidden_size"))
    graph.require(equal(hidden, call.attribute<int64_t>("hidden_size")),
                  "hidden_size is not that of its weights, {}", {hidden});
  const auto zeros = [&](Shape shape) {
    return filled(graph, arithmetic_type(x->type), std::move(shape), 0.0);
  };
  const auto vectors = [&](Value given, const Sym& size) {
    return given ? unsqueeze(widened(with_shape(given, {directions, size})), 1)
                 : zeros({directions, 1, size});
  };

  const Value input_weights = transposed(with_shape(call.input(1), {directions, width, x->dim(2)}));
  const Value biases = vectors(call.optional_input(3), width * 2);
  Value gates = widened(matmul(reshape(x, {steps * batch, x->dim(2)}), input_weights));
  if (call.optional_input(3)) gates = gates + slice(biases, 2, 0, width);
  Values inputs{
      reshape(gates, {directions, steps, batch, width}),
      transposed(with_shape(call.input(2), {directions, width, hidden})),
      slice(biases, 2, width, width),
      vectors(op.cell == Recurrence::Cell::Lstm ? call.optional_input(7) : Value(), hidden * 3),
      read_lengths(call, steps, batch)};
  const Shape state{directions, batch, hidden};
  for (int64_t i = 0; i < op.state_count(); ++i) {
    const Value given = call.optional_input(5 + i);
    inputs.push_back(given ? widened(with_shape(in_layout(given), state)) : zeros(state));
  }

  const Value y =
      graph.add({op, gates->type, concatenated({steps + op.state_count()}, state), inputs});
  const Value all = slice(y, 0, 0, steps);
  Values outputs{is_batch_first ? move_axis(all, 2, 0) : all};
  for (int64_t i = 0; i < op.state_count(); ++i) outputs.push_back(in_layout(row_of(y, steps + i)));
  return transformed(outputs, [&](Value output) { return cast(output, x->type); });
}

Values simple_recurrence(Call& call) { return recur(call, {Recurrence::Cell::Simple}, {"Tanh"}); }

Values gated_recurrence(Call& call) {
  return recur(call,
               {.cell = Recurrence::Cell::Gru, .is_variant = call.flag("linear_before_reset")},
               {"Sigmoid", "Tanh"});
}

Values long_short_term_memory(Call& call) {
  return recur(call, {.cell = Recurrence::Cell::Lstm, .is_variant = call.flag("input_forget")},
               {"Sigmoid", "Tanh", "Tanh"});
}

/// [batch, length, heads × size] as [length, batch, repeated heads, size], in float32.
Value read_heads(Call& call, size_t index, const Sym& heads, const Sym& wanted) {
  const Value x = cast(call.input(index), DType::Float32);
  check(x->rank() == 3, "input {} needs 3 dimensions", index);
  const Value split =
      reshape(x, {call.input(0)->dim(0), call.input(0)->dim(1), heads, x->dim(2) / heads});
  return move_axis(repeat_each(split, 2, wanted / heads), 1, 0);
}

/// Each head's state is a matrix, [key features, value features].
Values linear_attention(Call& call) {
  const auto query_heads = call.attribute<int64_t>("q_num_heads");
  const auto key_heads = call.attribute<int64_t>("kv_num_heads");
  const int64_t given = call.integer("v_num_heads", 0);
  const int64_t heads = given == 0 ? key_heads : given;
  check(key_heads > 0 && query_heads > 0 && given >= 0 && query_heads % key_heads == 0 &&
            heads % key_heads == 0 && (given == 0 || query_heads == key_heads),
        "its numbers of heads do not fit together");
  const std::string rule = call.choice("update_rule", {"gated_delta", "linear", "gated", "delta"});
  check(call.has_input(4) == rule.starts_with("gated") &&
            call.has_input(5) == rule.ends_with("delta"),
        "its decay and its beta do not fit the rule '{}'", rule);
  call.ignore("chunk_size");
  const int64_t output_heads = std::max(query_heads, heads);
  const Value q = read_heads(call, 0, query_heads, output_heads);
  const Value k = read_heads(call, 1, key_heads, heads);
  const Value v = read_heads(call, 2, heads, heads);
  const Value decay =
      call.has_input(4) ? unary(Opcode::Exp, read_heads(call, 4, heads, heads)) : Value();
  const Value rate = call.has_input(5) ? read_heads(call, 5, 1, 1) : Value();
  const Shape shape{k->dim(1), heads, k->dim(3), v->dim(3)};
  const Value past = call.optional_input(3);
  const Value first = past ? cast(with_shape(past, shape), DType::Float32)
                           : filled(call.graph(), DType::Float32, shape, 0.0);
  const Value scale = call.real("scale", 0) != 0 ? scalar_like(q, call.real("scale", 0))
                                                 : 1 / unary(Opcode::Sqrt, size_like(q, k->dim(3)));

  const Values results =
      count_through(call.graph(), q->dim(0), {first}, [&](const Sym& token, const Values& carried) {
        const auto column = [&](Value x) { return unsqueeze(row_of(x, token), 3); };
        Value state = decay ? carried[0] * broadcast_to(column(decay), shape) : carried[0];
        Value update = unsqueeze(row_of(v, token), 2);
        if (rate)
          update = (update - sum(state * column(k), {2})) *
                   broadcast_to(move_axis(column(rate), 2, 1), update->shape);
        state = state + column(k) * update;
        const Value y = sum(repeat_each(state, 1, output_heads / heads) * column(q), {2}) * scale;
        return Trip{{state}, call.layer().output_count > 2 ? Values{y, state} : Values{y}};
      });
  const DType state_type = (past ? past : call.input(0))->type;
  const Value y =
      reshape(move_axis(results[1], 0, 1), {q->dim(1), q->dim(0), v->dim(3) * output_heads});
  return {cast(y, call.input(0)->type), cast(results[0], state_type),
          cast(move_axis(results.back(), 0, 1), state_type)};
}

}  // namespace

Operators recurrent_operators() {
  constexpr std::string_view kNote = "A very large layer is a loop of kernels";
  return {
      {"GRU", gated_recurrence, kNote},
      {"LSTM", long_short_term_memory, kNote},
      {"LinearAttention", linear_attention, "A sequence longer than 4 is a loop of kernels"},
      {"RNN", simple_recurrence, kNote},
  };
}

}  // namespace ingot::aot
