// Layers that carry a state along a sequence, in float32 or better.

#include <cmath>

#include "aot/looping.h"
#include "aot/measuring.h"
#include "aot/operators.h"
#include "aot/ops/idioms.h"
#include "support/error.h"

namespace ingot::aot {
namespace {

Names split_at_commas(const std::string& list) {
  Names names(1);
  for (const char c : list) c == ',' ? void(names.emplace_back()) : names.back().push_back(c);
  return names;
}

/// The functions of an LSTM, a GRU or an RNN: `count` for each direction.
class Activations {
 public:
  Activations(Call& call, const Names& usual, int64_t directions)
      : call_(call), count_(std::ssize(usual)) {
    const Names names = call.has("activations")
                            ? split_at_commas(call.attribute<std::string>("activations"))
                        : directions == 1 ? usual
                                          : concatenated(usual, usual);
    check(std::ssize(names) >= count_ * directions, "it needs {} activations", count_ * directions);
    std::map<std::string, Reals> unused;
    for (const std::string key : {"alpha", "beta"}) {
      if (call.has("activation_" + key)) unused[key] = call.attribute<Reals>("activation_" + key);
    }
    for (const std::string& name : part(names, 0, count_ * directions)) {
      Function& function = functions_.emplace_back(Function{name});
      for (const std::string& key : parameters_of(name)) {
        if (unused[key].empty()) continue;
        function.parameters[key] = unused[key].front();
        unused[key].erase(unused[key].begin());
      }
    }
  }

  /// `x` has the directions in front.
  [[nodiscard]] Value operator()(int64_t which, Value x) const {
    const Function& forward = functions_[which];
    const Function& backward = functions_.end()[which - count_];
    if (forward == backward) return apply(forward, x);
    return concat({apply(forward, slice(x, 0, 0, 1)), apply(backward, slice(x, 0, 1, 1))}, 0);
  }

 private:
  struct Function {
    std::string name;
    std::map<std::string, double> parameters{};
    bool operator==(const Function&) const = default;
  };

  static Names parameters_of(const std::string& name) {
    if (contains(Names{"Affine", "HardSigmoid", "ScaledTanh"}, name)) return {"alpha", "beta"};
    if (contains(Names{"Elu", "LeakyRelu", "ThresholdedRelu"}, name)) return {"alpha"};
    check(contains(Names{"Relu", "Sigmoid", "Softplus", "Softsign", "Tanh"}, name),
          "'{}' is not one of ONNX's activations for it", name);
    return {};
  }

  [[nodiscard]] Value apply(const Function& function, Value x) const {
    const auto& [name, parameters] = function;
    const auto parameter = [&given = parameters](const std::string& key, double usual) {
      return given.contains(key) ? given.at(key) : usual;
    };
    if (name == "Affine") return x * parameter("alpha", 1) + parameter("beta", 0);
    if (name == "ScaledTanh")
      return unary(Opcode::Tanh, x * parameter("beta", 1)) * parameter("alpha", 1);
    return call_.lower_as(name, {x}, {parameters.begin(), parameters.end()});
  }

  Call& call_;
  int64_t count_;
  std::vector<Function> functions_;
};

/// What the three kinds share. Both directions run side by side, so states are [directions, batch,
/// hidden]. The backward one reads a reversed copy of each sequence.
class Recurrence {
 public:
  Recurrence(Call& call, int64_t gates, const Names& activations)
      : call_(call),
        direction_(call.choice("direction", {"forward", "reverse", "bidirectional"})),
        directions_(direction_ == "bidirectional" ? 2 : 1),
        is_batch_first_(call.flag("layout")),
        x_(in_layout(call.input(0))),
        hidden_(call.input(2)->rank() == 3 ? call.input(2)->dim(2) : 0),
        width_(hidden_ * gates),
        activations_(call, activations, directions_),
        clip_(call.real("clip", INFINITY)) {
    check(is_float(x_->type), "it takes reals");
    if (call.has("hidden_size"))
      call.graph().require(equal(hidden_, call.attribute<int64_t>("hidden_size")),
                           "hidden_size is not that of its weights, {}", {hidden_});
    with_shape(call.input(1), {directions_, width_, x_->dim(2)});
    with_shape(call.input(2), {directions_, width_, hidden_});
    if (!call.optional_input(4)) return;
    const Value misfits =
        unary(Opcode::Not, is_within(with_shape(lengths(1), {x_->dim(1)}), x_->dim(0) + 1));
    call.graph().require(equal(measured(sum(cast(misfits, DType::Int64), {0})), 0),
                         "sequence_lens must be from 0 to {}", {x_->dim(0)});
  }

  /// Those for `count` gates from `first` on, along the last axis.
  [[nodiscard]] Value gates(Value x, int64_t first, int64_t count = 1) const {
    return slice(x, x->rank() - 1, hidden_ * first, hidden_ * count);
  }

  [[nodiscard]] Value activated(int64_t which, Value x) const {
    return activations_(which, std::isinf(clip_) ? x : clamp(x, -clip_, clip_));
  }
  [[nodiscard]] const Activations& activations() const { return activations_; }

  /// The state times the recurrent weights, plus their bias.
  [[nodiscard]] Value recurrent(Value state, int64_t first, int64_t count) const {
    const Value y =
        widened(matmul(cast(state, x_->type), gates(transposed(call_.input(2)), first, count)));
    return call_.optional_input(3) ? y + gates(bias(1), first, count) : y;
  }

  /// An input with a vector for each direction, as [directions, 1, size].
  [[nodiscard]] Value vectors(size_t index, const Sym& size) const {
    return unsqueeze(widened(with_shape(call_.input(index), {directions_, size})), 1);
  }

  /// From the input's share of the gates and the states to the next states, the hidden one first.
  using Cell = std::function<Values(Value gates, const Values& states)>;

  Values run(int64_t state_count, const Cell& cell) {
    Graph& graph = call_.graph();
    const Sym& length = x_->dim(0);
    const Sym& batch = x_->dim(1);
    Value projected =
        widened(matmul(reshape(x_, {length * batch, x_->dim(2)}), transposed(call_.input(1))));
    if (call_.optional_input(3)) projected = projected + bias(0);
    projected = with_backward_reversed(reshape(projected, {directions_, length, batch, width_}));
    const Values first = transformed(count_up(0, state_count), [&](int64_t i) {
      const Shape shape{directions_, batch, hidden_};
      const Value given = call_.optional_input(5 + i);
      return given ? widened(with_shape(in_layout(given), shape))
                   : filled(graph, projected->type, shape, 0.0);
    });
    const Values results =
        count_through(graph, length, first, [&](const Sym& step, const Values& states) {
          Values next = cell(row_of(move_axis(projected, 1, 0), step), states);
          if (!call_.optional_input(4)) return Trip{next, {next[0]}};
          const Value is_live = less(size_value(graph, step), lengths(2));
          const Value shown = or_zero(is_live, next[0]);
          for (size_t i = 0; i < next.size(); ++i) next[i] = where(is_live, next[i], states[i]);
          return Trip{next, {shown}};
        });
    const Value all = with_backward_reversed(move_axis(results.back(), 0, 1));
    Values outputs{transpose(all, is_batch_first_ ? Ints{2, 1, 0, 3} : Ints{1, 0, 2, 3})};
    for (int64_t i = 0; i < state_count; ++i) outputs.push_back(in_layout(results[i]));
    return transformed(outputs, [&](Value y) { return cast(y, x_->type); });
  }

 private:
  [[nodiscard]] Value in_layout(Value x) const {
    check(x->rank() == 3, "its input and its states need 3 dimensions");
    return is_batch_first_ ? move_axis(x, 0, 1) : x;
  }

  [[nodiscard]] Value bias(int64_t half) const {
    return slice(vectors(3, width_ * 2), 2, width_ * half, width_);
  }

  /// With this many dimensions from the batch's on.
  [[nodiscard]] Value lengths(int64_t rank) const {
    return placed_at(cast(call_.input(4), DType::Int64), 0, rank);
  }

  /// `x` is [directions, length, batch, features]. Padding stays at the end.
  [[nodiscard]] Value with_backward_reversed(Value x) const {
    if (direction_ == "forward") return x;
    Graph& graph = call_.graph();
    const Value step = iota(graph, x->shape, 1);
    const Value length = call_.optional_input(4) ? lengths(2) : size_value(graph, x->dim(1));
    const Value is_backward = equal(iota(graph, x->shape, 0), size_value(graph, directions_ - 1));
    return take_along(x, 1, where(both(is_backward, less(step, length)), length - 1 - step, step));
  }

  Call& call_;
  std::string direction_;
  int64_t directions_;
  bool is_batch_first_;
  Value x_;
  Sym hidden_;
  Sym width_;
  Activations activations_;
  double clip_;
};

Values simple_recurrence(Call& call) {
  Recurrence layer(call, 1, {"Tanh"});
  return layer.run(1, [&](Value x, const Values& states) {
    return Values{layer.activated(0, x + layer.recurrent(states[0], 0, 1))};
  });
}

Values gated_recurrence(Call& call) {
  Recurrence layer(call, 3, {"Sigmoid", "Tanh"});
  const bool resets_last = call.flag("linear_before_reset");
  return layer.run(1, [&](Value x, const Values& states) {
    const Value h = states[0];
    const Value own = layer.recurrent(h, 0, resets_last ? 3 : 2);
    const Value update = layer.activated(0, layer.gates(x, 0) + layer.gates(own, 0));
    const Value reset = layer.activated(0, layer.gates(x, 1) + layer.gates(own, 1));
    const Value recalled =
        resets_last ? reset * layer.gates(own, 2) : layer.recurrent(reset * h, 2, 1);
    return Values{(-update + 1) * layer.activated(1, layer.gates(x, 2) + recalled) + update * h};
  });
}

Values long_short_term_memory(Call& call) {
  enum Gate : uint8_t { kInput, kOutput, kForget, kCell };
  Recurrence layer(call, 4, {"Sigmoid", "Tanh", "Tanh"});
  const bool are_coupled = call.flag("input_forget");
  const Value peepholes =
      call.optional_input(7) ? layer.vectors(7, call.input(2)->dim(2) * 3) : Value();
  return layer.run(2, [&](Value x, const Values& states) {
    const Value sums = x + layer.recurrent(states[0], 0, 4);
    const auto gate = [&](Gate which, Value cell) {
      const Value y = layer.gates(sums, which);
      return layer.activated(0, peepholes ? y + layer.gates(peepholes, which) * cell : y);
    };
    const Value input = gate(kInput, states[1]);
    const Value forget = are_coupled ? -input + 1 : gate(kForget, states[1]);
    const Value cell = forget * states[1] + input * layer.activated(1, layer.gates(sums, kCell));
    return Values{gate(kOutput, cell) * layer.activations()(2, cell), cell};
  });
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
  constexpr std::string_view kNote = "The host starts each step of a sequence longer than 4";
  return {
      {"GRU", gated_recurrence, kNote},
      {"LSTM", long_short_term_memory, kNote},
      {"LinearAttention", linear_attention, kNote},
      {"RNN", simple_recurrence, kNote},
  };
}

}  // namespace ingot::aot
