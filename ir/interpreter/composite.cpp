// The composite operations by their textbook definitions, which share nothing with their
// expansions.
#include <cmath>
#include <complex>
#include <numbers>

#include "ir/interpreter/arrays.h"
#include "ir/interpreter/regions.h"
#include "ir/vocabulary/conversions.h"
#include "support/error.h"

namespace ingot::ir {
namespace {

using Vector = std::vector<double>;

double activation_of(Activation kind, double x, double alpha, double beta) {
  using enum Activation;
  switch (kind) {
    case Relu: return x < 0 ? 0 : x;
    case Sigmoid: return 1 / (1 + std::exp(-x));
    case Tanh: return std::tanh(x);
    case Softplus: return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x)));
    case Softsign: return x / (1 + std::abs(x));
    case Elu: return x < 0 ? alpha * std::expm1(x) : x;
    case LeakyRelu: return x < 0 ? alpha * x : x;
    case ThresholdedRelu: return x > alpha ? x : 0;
    case Affine: return alpha * x + beta;
    case HardSigmoid: return std::clamp(alpha * x + beta, 0.0, 1.0);
    case ScaledTanh: return alpha * std::tanh(beta * x);
  }
  bug("an activation is unknown");
}

/// One sequence of a Recurrence, in one direction.
class Sequence {
 public:
  using enum Recurrence::Operand;

  Sequence(const Recurrence& op, const std::vector<Array>& inputs, int64_t direction, int64_t entry)
      : op_(op),
        in_(inputs),
        direction_(direction),
        entry_(entry),
        hidden_(inputs[kWeights].shape[1]) {
    for (size_t i = kStates; i < inputs.size(); ++i) {
      states_.push_back(transformed(count_up(0, hidden_), [&](int64_t j) {
        return real_at(inputs[i], {direction, entry, j});
      }));
    }
  }

  [[nodiscard]] const std::vector<Vector>& states() const { return states_; }

  void advance(int64_t step) {
    step_ = step;
    const Vector h = states_[0];
    if (op_.cell == Recurrence::Cell::Gru) return advance_gru(h);
    for (int64_t j = 0; j < hidden_; ++j) {
      if (op_.cell == Recurrence::Cell::Lstm) {
        advance_lstm(h, j);
      } else {
        states_[0][j] = gate(0, given(0, j) + recalled(h, 0, j));
      }
    }
  }

 private:
  void advance_gru(const Vector& h) {
    Vector reset(hidden_);
    Vector reset_h(hidden_);
    for (int64_t j = 0; j < hidden_; ++j) {
      reset[j] = gate(0, given(1, j) + recalled(h, 1, j));
      reset_h[j] = reset[j] * h[j];
    }
    for (int64_t j = 0; j < hidden_; ++j) {
      const double update = gate(0, given(0, j) + recalled(h, 0, j));
      const double own = op_.is_variant ? reset[j] * recalled(h, 2, j) : recalled(reset_h, 2, j);
      states_[0][j] = (1 - update) * gate(1, given(2, j) + own) + update * h[j];
    }
  }

  void advance_lstm(const Vector& h, int64_t j) {
    double& cell = states_[1][j];
    const auto peeping = [&](int64_t which) {
      const double peephole = real_at(in_[kPeepholes], {direction_, 0, which * hidden_ + j});
      return gate(0,
                  given(which, j) + recalled(h, which, j) + (peephole == 0 ? 0 : peephole * cell));
    };
    const double input = peeping(0);
    const double forget = op_.is_variant ? 1 - input : peeping(2);
    cell = forget * cell + input * gate(1, given(3, j) + recalled(h, 3, j));
    states_[0][j] = peeping(1) * function(2, cell);
  }

  [[nodiscard]] double given(int64_t which, int64_t j) const {
    return real_at(in_[kGates], {direction_, step_, entry_, which * hidden_ + j});
  }
  [[nodiscard]] double recalled(const Vector& h, int64_t which, int64_t j) const {
    double total = real_at(in_[kBias], {direction_, 0, which * hidden_ + j});
    for (int64_t k = 0; k < hidden_; ++k)
      total += h[k] * real_at(in_[kWeights], {direction_, k, which * hidden_ + j});
    return total;
  }
  [[nodiscard]] double gate(int64_t which, double x) const {
    return function(which, std::min(std::max(x, -op_.clip), op_.clip));
  }
  [[nodiscard]] double function(int64_t which, double x) const {
    const int64_t i = direction_ * op_.activation_count() + which;
    return activation_of(op_.activations[i], x, op_.alphas[i], op_.betas[i]);
  }

  const Recurrence& op_;
  const std::vector<Array>& in_;
  int64_t direction_;
  int64_t entry_;
  int64_t hidden_;
  int64_t step_ = 0;
  std::vector<Vector> states_;
};

/// How much an element at this distance counts.
double filter_weight(Sample::Filter filter, double distance) {
  constexpr double kSlope = -0.75;
  const double d = std::abs(distance);
  if (filter == Sample::Filter::Linear) return 1 - d;
  return d < 1 ? ((kSlope + 2) * d - (kSlope + 3)) * d * d + 1
               : kSlope * (d - 1) * (d - 2) * (d - 2);
}

/// Nothing for a zero.
std::optional<int64_t> place_within(Sample::Border border, int64_t place, int64_t size) {
  using enum Sample::Border;
  if (place >= 0 && place < size) return place;
  if (border == Zeros) return std::nullopt;
  if (border == Edge || size == 1) return std::clamp<int64_t>(place, 0, size - 1);
  const int64_t period = border == MirrorOnEdge ? 2 * size - 2 : 2 * size;
  const int64_t phase = (place % period + period) % period;
  return phase < size ? phase : period - phase - (border == MirrorOnEdge ? 0 : 1);
}

class CompositeInterpreter {
 public:
  CompositeInterpreter(const Node& node, const std::vector<Array>& inputs, const Ints& shape)
      : node_(node),
        in_(inputs),
        result_{shape, std::vector(element_count(shape), convert(0.0, node.type))} {}

  Array run() && {
    if (!result_.elements.empty()) std::visit([this](const auto& op) { this->run(op); }, node_.op);
    return std::move(result_);
  }

 private:
  void run(const auto& op) { bug("{} is not composite", name_of(op)); }

  void run(const Sort& op) {
    const Array& x = in_[0];
    const int64_t width = x.shape.size() == 3 ? x.shape[2] : 1;
    const auto is_smaller = [&](const Scalar& a, const Scalar& b) {
      if (is_float(node_.inputs[0]->type) && std::isnan(as_double(b)))
        return !std::isnan(as_double(a));
      return as_double(apply_opcode(Opcode::Less, node_.inputs[0]->type, std::array{a, b})) != 0;
    };
    for (int64_t row = 0; row < x.shape[0]; ++row) {
      const auto item = [&](int64_t i) {
        return std::span(x.elements).subspan((row * x.shape[1] + i) * width, width);
      };
      Ints order = count_up(0, x.shape[1]);
      std::ranges::stable_sort(order, [&](int64_t a, int64_t b) {
        return std::ranges::lexicographical_compare(item(op.descends ? b : a),
                                                    item(op.descends ? a : b), is_smaller);
      });
      for (int64_t i = 0; i < result_.shape[1]; ++i) set({row, i}, order.at(i));
    }
  }

  void run(const Scan& op) {
    const Opcode combiner = op.kind == Scan::Kind::Product ? Opcode::Mul : Opcode::Add;
    const bool is_logarithmic = op.kind == Scan::Kind::LogSumExp;
    const auto combined = [&](const Scalar& a, const Scalar& b) -> Scalar {
      if (!is_logarithmic) return apply_opcode(combiner, node_.type, std::array{a, b});
      const auto [low, high] = std::minmax({as_double(a), as_double(b)});
      if (std::isnan(as_double(a)) || std::isnan(as_double(b))) return NAN;
      return high + std::log1p(low == high ? 1 : std::exp(low - high));
    };
    Scalar total;
    for_each_index(result_.shape, [&](const Ints& i) {
      if (i.back() == 0) total = is_logarithmic ? -HUGE_VAL : identity_of(combiner, node_.type);
      const Scalar next = combined(total, at(in_[0], i));
      set(i, op.is_exclusive ? total : next);
      total = next;
    });
  }

  void run(const Compact& /*op*/) {
    int64_t count = 0;
    for (int64_t i = 0; i < in_[0].shape[0] && count < result_.shape[0]; ++i) {
      if (real_at(in_[0], {i}) != 0) set({count++}, i);
    }
  }

  void run(const Nms& /*op*/) {
    const int64_t boxes = in_[2].shape[2];
    for_each_index(part(result_.shape, 0, 2), [&](const Ints& i) {
      const auto score = [&](int64_t box) { return real_at(in_[2], {i[0], i[1], box}); };
      Ints left = count_up(0, boxes);
      std::erase_if(left, [&](int64_t box) { return real_at(in_[3], {i[0], i[1], box}) == 0; });
      for (int64_t taken = 0; taken < result_.shape[2]; ++taken) {
        const int64_t best = left.empty() ? boxes : std::ranges::max(left, {}, score);
        set({i[0], i[1], taken}, best);
        std::erase_if(left, [&](int64_t box) {
          return box == best || overlap(i[0], box, best) > real_at(in_[4], {});
        });
      }
    });
  }

  /// Rounded as the boxes are, since thresholds such as 0.2 are often met exactly.
  [[nodiscard]] double overlap(int64_t image, int64_t a, int64_t b) const {
    const auto rounded = [&](double x) { return as_double(convert(x, node_.inputs[0]->type)); };
    const auto area = [&](int64_t one, int64_t other) {
      double shared = 1;
      for (const int64_t axis : {0, 1}) {
        const auto edge = [&](size_t which, int64_t box) {
          return real_at(in_[which], {image, box, axis});
        };
        const double side =
            std::min(edge(1, one), edge(1, other)) - std::max(edge(0, one), edge(0, other));
        shared *= rounded(one == other ? side : std::max(side, 0.0));
      }
      return rounded(shared);
    };
    return rounded(area(a, b) / rounded(rounded(area(a, a) + area(b, b)) - area(a, b)));
  }

  void run(const Fft& /*op*/) {
    const int64_t length = result_.shape[1];
    const auto turns = transformed(count_up(0, length), [&](int64_t i) {
      return std::polar(
          1.0, -2 * std::numbers::pi * static_cast<double>(i) / static_cast<double>(length));
    });
    const auto row_of = [&](const Array& z, int64_t row) {
      return transformed(count_up(0, length), [&](int64_t n) {
        return std::complex(real_at(z, {row, n, 0}), real_at(z, {row, n, 1}));
      });
    };
    const auto transform = [&](const std::vector<std::complex<double>>& signal, int64_t turn) {
      return transformed(count_up(0, length), [&](int64_t k) {
        std::complex<double> total;
        for (int64_t n = 0; n < length; ++n)
          total += signal[n] * turns[n * k % length * turn % length];
        return total;
      });
    };
    for (int64_t row = 0; row < result_.shape[0]; ++row) {
      auto y = transform(row_of(in_[0], row), 1);
      if (in_.size() > 1) {
        std::ranges::transform(y, row_of(in_[1], 0), y.begin(), std::multiplies());
        y = transform(y, length - 1);
      }
      for (int64_t k = 0; k < length; ++k) {
        set({row, k, 0}, y[k].real());
        set({row, k, 1}, y[k].imag());
      }
    }
  }

  void run(const Recurrence& op) {
    const int64_t steps = result_.shape[0] - op.state_count();
    for_each_index(part(result_.shape, 1, 3), [&](const Ints& i) {
      const auto show = [&](int64_t row, const Vector& state) {
        for (int64_t j = 0; j < std::ssize(state); ++j) set({row, i[0], i[1], j}, state[j]);
      };
      Sequence sequence(op, in_, i[0], i[1]);
      const int64_t length =
          std::min(std::get<int64_t>(at(in_[Recurrence::kLengths], {i[1]})), steps);
      const bool is_backward = op.ends_backward && i[0] == result_.shape[1] - 1;
      for (int64_t n = 0; n < length; ++n) {
        const int64_t step = is_backward ? length - 1 - n : n;
        sequence.advance(step);
        show(step, sequence.states()[0]);
      }
      for (int64_t n = 0; n < op.state_count(); ++n) show(steps + n, sequence.states()[n]);
    });
  }

  void run(const Sample& op) {
    for_each_index(result_.shape, [&](const Ints& i) { set(i, sampled(op, i, {})); });
  }

  /// At the positions for result `i` along the axes after those of `known`.
  [[nodiscard]] double sampled(const Sample& op, const Ints& i, const Ints& known) const {
    constexpr double kFarthest = 0x1p60;
    if (known.size() == in_[0].shape.size()) return real_at(in_[0], known);
    const int64_t size = in_[0].shape[known.size()];
    const Scalar& position = at(in_[known.size() + 1], i);
    if (const auto* place = std::get_if<int64_t>(&position)) {
      check(*place >= -size && *place < size, "the index {} is outside a dimension of {}", *place,
            size);
      return sampled(op, i, concatenated(known, {*place < 0 ? *place + size : *place}));
    }
    const auto element = [&](double whole, int64_t step) {
      const int64_t near =
          std::get<int64_t>(convert(std::clamp(whole, -kFarthest, kFarthest), DType::Int64));
      const std::optional<int64_t> place = place_within(op.border, near + step, size);
      return place ? sampled(op, i, concatenated(known, {*place})) : 0;
    };
    const double x = as_double(position);
    if (op.filter == Sample::Filter::Nearest) return element(std::nearbyint(x), 0);
    const int64_t reach = op.filter == Sample::Filter::Linear ? 1 : 2;
    double total = 0;
    for (int64_t step = 1 - reach; step <= reach; ++step)
      total += filter_weight(op.filter, x - std::floor(x) - static_cast<double>(step)) *
               element(std::floor(x), step);
    return total;
  }

  void run(const RoiAlign& op) {
    for_each_index(result_.shape, [&](const Ints& i) { set(i, pool_bin(op, in_, i)); });
  }

  void run(const PagedAttention& op) {
    using enum PagedAttention::Operand;
    const int64_t group = result_.shape[2] / in_[kKeys].shape[1];
    const int64_t features = result_.shape[3];
    const auto integer = [&](size_t input, const Ints& index, int64_t end) {
      const int64_t x = std::get<int64_t>(at(in_[input], index));
      check(x >= 0 && x < end, "the index {} is outside a dimension of {}", x, end);
      return x;
    };
    for_each_index(part(result_.shape, 0, 3), [&](const Ints& i) {
      const int64_t own = integer(kStarts, {i[0]}, in_[kPages].shape[1] * op.page - i[1]) + i[1];
      Ints slots;
      Vector scores;
      for (int64_t key = op.window > 0 ? std::max<int64_t>(own + 1 - op.window, 0) : 0; key <= own;
           ++key) {
        const int64_t page = integer(kPages, {i[0], key / op.page}, in_[kKeys].shape[0] / op.page);
        slots.push_back(page * op.page + key % op.page);
        double score = 0;
        for (int64_t d = 0; d < features; ++d)
          score += op.scale * real_at(in_[kQueries], concatenated(i, {d})) *
                   real_at(in_[kKeys], {slots.back(), i[2] / group, d});
        scores.push_back(op.cap > 0 ? op.cap * std::tanh(score / op.cap) : score);
      }
      scores.push_back(real_at(in_[kSinks], {i[2]}));
      const double peak = std::ranges::max(scores);
      double total = 0;
      for (double& score : scores) total += score = std::exp(score - peak);
      for (int64_t d = 0; d < features; ++d) {
        double mixed = 0;
        for (size_t n = 0; n < slots.size(); ++n)
          mixed += scores[n] * real_at(in_[kValues], {slots[n], i[2] / group, d});
        set(concatenated(i, {d}), mixed / total);
      }
    });
  }

  // Their arithmetic is their definition.
  void run(const Dequantize& op) {
    run_formula([&](const Values& inputs) { return spell_out(op, inputs); });
  }
  void run(const DecodeBlocks& op) {
    run_formula([&](const Values& inputs) { return spell_out(op, inputs[0]); });
  }

  void run_formula(const std::function<Value(const Values&)>& formula) {
    Graph graph;
    std::vector<Tensor> tensors;
    for (const Array& x : in_) {
      const DType type = node_.inputs[tensors.size()]->type;
      graph.add_input(std::to_string(tensors.size()), type, {x.shape.begin(), x.shape.end()});
      tensors.push_back(Tensor::of(type, x.shape, x.elements));
    }
    graph.add_output("y", cast(formula(graph.inputs()), node_.type));
    result_.elements = interpret(graph, {}, tensors)[0].values();
  }

  void set(const Ints& index, const Scalar& value) {
    result_.elements[offset_of(index, result_.shape)] = convert(value, node_.type);
  }

  const Node& node_;
  const std::vector<Array>& in_;
  Array result_;
};

}  // namespace

Array interpret_composite(const Node& node, const std::vector<Array>& inputs, const Ints& shape) {
  return CompositeInterpreter(node, inputs, shape).run();
}

}  // namespace ingot::ir
