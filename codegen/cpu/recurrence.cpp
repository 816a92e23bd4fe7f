#include "codegen/cpu/recurrence.h"

#include <cmath>
#include <numeric>

#include "codegen/cpu/arithmetic.h"
#include "codegen/cpu/body.h"

namespace ingot::codegen::cpu {
namespace {

using ir::Activation;
using ir::Recurrence;
using enum Recurrence::Operand;

/// Beyond a core's cache, it is better that all cores share each step, as in the expansion.
constexpr int64_t kMostWeightBytes = 2 << 20;
constexpr int64_t kSequencesInTask = 4;
constexpr int64_t kWeightRowsAtOnce = 4;

class RecurrencePrinter {
 public:
  RecurrencePrinter(const Composite& layer, const Kernel& kernel, const Target& target)
      : layer_(layer),
        op_(std::get<Recurrence>(layer.op)),
        f_(kernel),
        width_(target.vector_bytes / 4),
        hidden_(layer.dim(3).constant()),
        steps_(layer.dim(0) - op_.state_count()),
        room_(std::clamp<int64_t>(layer.dim(2).range().high, 1, kSequencesInTask)),
        memory_(f_.allocate(real(0), room_ * kRows * round_up(hidden_, width_))) {}

  Program print() {
    const Loops tasks{layer_.loops[1], {"group", ceil_div(layer_.dim(2), Sym(room_))}};
    const Variables place = split_into_loops(Sym::index("task", trip_count(tasks)), tasks);
    f_.loop_over_tasks([&] {
      direction_ = define("direction", place.at(tasks[0].name), layer_.dim(1));
      first_ = define("first", place.at("group") * room_, layer_.dim(2));
      print_start();
      loop("step", steps_, [&](const Sym& step) { print_step(step); });
      for_each_sequence([&](const Sym& slot) {
        for_each_vector([&](const Sym& unit) {
          for (int64_t i = 0; i < op_.state_count(); ++i)
            give(steps_ + i, slot, unit, get(slot, kHidden + i, unit));
        });
      });
    });
    return f_.finish(fmt::format("{} sequences at once", room_), trip_count(tasks));
  }

 private:
  /// The stack has these for each sequence. The first are the gates' recurrent sums.
  enum Row : uint8_t { kHidden = 4, kCell, kRows };
  static constexpr int64_t kReset = kCell;  ///< A GRU's hidden state times its reset gate.

  static Value real(double value, int width = 1) { return literal(value, DType::Float32, width); }
  Value apply(Opcode opcode, const std::vector<Value>& operands) {
    return cpu::apply(f_, opcode, DType::Float32, operands);
  }
  Value add(const Value& a, const Value& b) { return f_.binary("fadd", a, b); }
  Value times(const Value& a, const Value& b) { return f_.binary("fmul", a, b); }
  Value complement(const Value& x) { return f_.binary("fsub", real(1), x); }
  Value index(const Sym& sym) { return Body(f_, {{}, 1}).index(sym); }

  Sym define(const std::string& name, const Value& value, const Sym& limit) {
    f_.set_variable(name, value);
    return Sym::index(name, limit);
  }
  Sym define(const std::string& name, const Sym& value, const Sym& limit) {
    return define(name, index(value), limit);
  }

  void loop(const std::string& name, const Sym& count,
            const std::function<void(const Sym&)>& body) {
    f_.loop(name, integer(0), index(count), [&] { body(Sym::index(name, count)); });
  }
  void for_each_vector(const std::function<void(const Sym& unit)>& body) {
    loop("vector", ceil_div(hidden_, width_), [&](const Sym& i) { body(i * width_); });
  }
  void for_each_sequence(const std::function<void(const Sym& slot)>& body) {
    f_.loop("slot", integer(0), index(min(layer_.dim(2) - first_, room_)),
            [&] { body(Sym::index("slot", room_)); });
  }
  /// The slots past the batch's end repeat its last sequence.
  [[nodiscard]] Sym sequence_in(const Sym& slot) const {
    return min(first_ + slot, layer_.dim(2) - 1);
  }

  Value at(const Sym& slot, const Sym& row, const Sym& unit) {
    return f_.emit("ptr", 1, "getelementptr float, {}, {}", memory_,
                   index((slot * kRows + row) * round_up(hidden_, width_) + unit));
  }
  Value get(const Sym& slot, const Sym& row, const Sym& unit) {
    return f_.load(at(slot, row, unit), real(0, width_));
  }
  void set(const Sym& slot, const Sym& row, const Sym& unit, const Value& x) {
    f_.store(at(slot, row, unit), f_.splat(x, width_));
  }

  /// For a vector of hidden units, along the last of these loops, in which the gates follow each
  /// other.
  Body body_for(const Loops& loops, Syms place, const Sym& gate, const Sym& unit) {
    const Sym own = unit + Lanes::lane(width_);
    place.push_back(gate * hidden_ + own);
    Variables variables;
    for (size_t i = 0; i < loops.size(); ++i) variables[loops[i].name] = place[i];
    return {f_, {variables, width_, hidden_ % width_ == 0 ? 1 : non_negative(hidden_ - 1 - own)}};
  }
  Value read(int64_t operand, const Syms& place, const Sym& gate, const Sym& unit) {
    const Operand& x = layer_.operands[operand];
    return body_for(x.loops, place, gate, unit).value(x.value);
  }
  void give(const Sym& time, const Sym& slot, const Sym& unit, const Value& x) {
    Body body = body_for(layer_.loops, {time, direction_, sequence_in(slot)}, 0, unit);
    body.bind(make_expr(Accumulator{}, layer_.type), x);
    for (const Store& store : f_.kernel().stores) body.store(store);
  }

  void print_start() {
    loop("slot", room_, [&](const Sym& slot) {
      for_each_vector([&](const Sym& unit) {
        set(slot, kCell, unit, real(0));
        for (int64_t i = 0; i < op_.state_count(); ++i)
          set(slot, kHidden + i, unit, read(kStates + i, {direction_, sequence_in(slot)}, 0, unit));
      });
    });
  }

  /// The gates from `begin` to `end` get their bias plus the row `state` times their weights, which
  /// are read in the order in which they lie.
  void print_product(int64_t state, int64_t begin, int64_t end) {
    const auto for_each_column = [&](const std::function<void(const Sym&, const Sym&)>& body) {
      loop("gate", end - begin,
           [&](const Sym& i) { for_each_vector([&](const Sym& unit) { body(i + begin, unit); }); });
    };
    for_each_column([&](const Sym& gate, const Sym& unit) {
      const Value bias = read(kBias, {direction_, 0}, gate, unit);
      for (int64_t slot = 0; slot < room_; ++slot) set(slot, gate, unit, bias);
    });
    const Ints rows = count_up(0, std::gcd(hidden_, kWeightRowsAtOnce));
    loop("k", hidden_ / std::ssize(rows), [&](const Sym& k) {
      const Sym top = k * std::ssize(rows);
      const auto factors = transformed(count_up(0, room_), [&](int64_t slot) {
        return transformed(rows,
                           [&](int64_t i) { return f_.load(at(slot, state, top + i), real(0)); });
      });
      for_each_column([&](const Sym& gate, const Sym& unit) {
        const auto weights = transformed(
            rows, [&](int64_t i) { return read(kWeights, {direction_, top + i}, gate, unit); });
        for (int64_t slot = 0; slot < room_; ++slot) {
          Value sum = get(slot, gate, unit);
          for (const int64_t i : rows)
            sum = f_.intrinsic("fmuladd", {factors[slot][i], weights[i], sum});
          set(slot, gate, unit, sum);
        }
      });
    });
  }

  /// One vector of one sequence, in one step.
  struct Cell {
    Sym slot;
    Sym unit;
    Sym time;
    Value is_live;  ///< Its sequence has not ended.
  };

  void for_each_cell(const Sym& step, const std::function<void(const Cell&)>& body) {
    for_each_sequence([&](const Sym& slot) {
      const Operand& lengths = layer_.operands[kLengths];
      const Value given =
          Body(f_, {{{lengths.loops[0].name, sequence_in(slot)}}, 1}).value(lengths.value);
      const Value length = f_.intrinsic("smin", {given, index(steps_)});
      const Value is_live = f_.compare("icmp slt", index(step), length);
      const Value is_backward =
          Body(f_, {{}, 1}).condition(op_.ends_backward ? equal(direction_, layer_.dim(1) - 1) : 0);
      const Value mirrored = f_.binary("sub", length, index(step + 1));
      const Sym time = define(
          "time", f_.select(f_.binary("and", is_live, is_backward), mirrored, index(step)), steps_);
      for_each_vector([&](const Sym& unit) { body({slot, unit, time, is_live}); });
    });
  }

  Value input_of(const Cell& c, int64_t gate) {
    return read(kGates, {direction_, c.time, sequence_in(c.slot)}, gate, c.unit);
  }
  Value sum_of(const Cell& c, int64_t gate) {
    const Value input = input_of(c, gate);
    return add(input, get(c.slot, gate, c.unit));
  }

  Value function(size_t which, const Value& x) {
    if (op_.activations[which] == Activation::Relu) return apply(Opcode::Max, {x, real(0)});
    return apply(op_.activations[which] == Activation::Tanh ? Opcode::Tanh : Opcode::Sigmoid, {x});
  }
  Value gate_function(size_t which, const Value& x) {
    if (std::isinf(op_.clip)) return function(which, x);
    return function(which,
                    apply(Opcode::Min, {apply(Opcode::Max, {x, real(-op_.clip)}), real(op_.clip)}));
  }

  void advance(const Cell& c, int64_t state, const Value& next) {
    set(c.slot, state, c.unit, f_.select(c.is_live, next, get(c.slot, state, c.unit)));
    if (state == kHidden)
      give(c.time, c.slot, c.unit, f_.splat(f_.select(c.is_live, next, real(0)), width_));
  }

  void advance_lstm(const Cell& c) {
    enum Gate : uint8_t { kInput, kOutput, kForget, kCandidate };
    const auto gate = [&](int64_t which, const Value& cell) {
      const Value sum = sum_of(c, which);
      const auto* peephole = std::get_if<Constant>(&layer_.operands[kPeepholes].value->kind);
      if (peephole != nullptr && ir::as_double(peephole->value) == 0) return gate_function(0, sum);
      return gate_function(0,
                           add(sum, times(read(kPeepholes, {direction_, 0}, which, c.unit), cell)));
    };
    const Value old_cell = get(c.slot, kCell, c.unit);
    const Value input = gate(kInput, old_cell);
    const Value kept =
        times(op_.is_variant ? complement(input) : gate(kForget, old_cell), old_cell);
    const Value cell = add(kept, times(input, gate_function(1, sum_of(c, kCandidate))));
    const Value output = gate(kOutput, cell);
    advance(c, kCell, cell);
    advance(c, kHidden, times(output, function(2, cell)));
  }

  void advance_gru(const Cell& c) {
    Value recalled = get(c.slot, 2, c.unit);
    if (op_.is_variant) recalled = times(gate_function(0, sum_of(c, 1)), recalled);
    const Value fresh = gate_function(1, add(input_of(c, 2), recalled));
    const Value update = gate_function(0, sum_of(c, 0));
    const Value kept = times(update, get(c.slot, kHidden, c.unit));
    advance(c, kHidden, add(times(complement(update), fresh), kept));
  }

  void print_step(const Sym& step) {
    const bool resets_first = op_.cell == Recurrence::Cell::Gru && !op_.is_variant;
    print_product(kHidden, 0, resets_first ? 2 : op_.gate_count());
    if (resets_first) {
      for_each_cell(step, [&](const Cell& c) {
        const Value reset = gate_function(0, sum_of(c, 1));
        set(c.slot, kReset, c.unit, times(reset, get(c.slot, kHidden, c.unit)));
      });
      print_product(kReset, 2, 3);
    }
    for_each_cell(step, [&](const Cell& c) {
      if (op_.cell == Recurrence::Cell::Lstm) return advance_lstm(c);
      if (op_.cell == Recurrence::Cell::Gru) return advance_gru(c);
      advance(c, kHidden, gate_function(0, sum_of(c, 0)));
    });
  }

  const Composite& layer_;
  const Recurrence& op_;
  Function f_;
  int width_;
  int64_t hidden_;
  Sym steps_;
  int64_t room_;  ///< For sequences.
  Value memory_;
  Sym direction_, first_;
};

}  // namespace

/// Its functions must be the usual ones, and the same in both directions.
bool takes_recurrence(const ir::Node& node) {
  const Recurrence& op = *node.as<Recurrence>();
  const ir::Value weights = node.inputs[kWeights];
  const Sym bytes = weights->dim(1) * weights->dim(2) * 4;
  for (size_t i = 0; i < op.activations.size(); ++i) {
    if (op.activations[i] > Activation::Tanh ||
        op.activations[i] != op.activations[i % op.activation_count()])
      return false;
  }
  return node.type == DType::Float32 && weights->type == DType::Float32 && bytes.is_constant() &&
         bytes.constant() <= kMostWeightBytes;
}

Program generate_recurrence(const Composite& layer, const Kernel& kernel, const Target& target) {
  return RecurrencePrinter(layer, kernel, target).print();
}

}  // namespace ingot::codegen::cpu
