#include "ir/interpreter/interpreter.h"

#include <cmath>
#include <numeric>

#include "ir/interpreter/arrays.h"
#include "support/error.h"

namespace ingot::ir {
namespace {

/// `index` with its last two entries replaced.
Ints in_matrix(Ints index, int64_t row, int64_t column) {
  index.end()[-2] = row;
  index.end()[-1] = column;
  return index;
}

void normalize_in_place(std::vector<double>& x, Norm norm, double epsilon) {
  const auto sum = [&](auto term) {
    return std::transform_reduce(x.begin(), x.end(), 0.0, std::plus(), term);
  };
  const auto count = static_cast<double>(x.size());
  if (norm == Norm::Standard || norm == Norm::Rms) {
    const double mean = norm == Norm::Rms ? 0 : sum([](double v) { return v; }) / count;
    const double variance = sum([&](double v) { return (v - mean) * (v - mean); }) / count;
    for (double& v : x) v = (v - mean) / std::sqrt(variance + epsilon);
    return;
  }
  const double largest = x.empty() ? 0 : std::ranges::max(x);
  const double total = sum([&](double v) { return std::exp(v - largest); });
  for (double& v : x) {
    v = norm == Norm::Softmax ? std::exp(v - largest) / total : v - largest - std::log(total);
  }
}

class Interpreter {
 public:
  Interpreter(const Node& node, const std::vector<Array>& inputs, const SymValues& sizes)
      : node_(node), in_(inputs), sizes_(sizes), shape_(evaluate(node.shape, sizes)) {}

  Array operator()(const auto& op) const { bug("{} is not interpreted alone", name_of(op)); }

  Array operator()(const Literal& op) const {
    return each([&](const Ints& i) -> Scalar {
      const Element& element = op.elements[offset_of(i, shape_) % op.elements.size()];
      if (const auto* size = std::get_if<Sym>(&element)) return evaluate(*size, sizes_);
      return std::get<double>(element);
    });
  }

  Array operator()(const Iota& op) const {
    return each([&](const Ints& i) { return i[op.axis]; });
  }

  Array operator()(const Reshape& /*op*/) const { return {shape_, in_[0].elements}; }

  Array operator()(const Broadcast& /*op*/) const {
    return each([&](Ints i) {
      for (size_t d = 0; d < i.size(); ++d) i[d] %= in_[0].shape[d];
      return at(in_[0], i);
    });
  }

  Array operator()(const Transpose& op) const {
    return each(
        [&](const Ints& i) { return at(in_[0], permuted(i, inverse_permutation(op.order))); });
  }

  Array operator()(const Slice& op) const {
    const Ints starts = evaluate(op.starts, sizes_);
    return each([&](Ints i) {
      for (size_t d = 0; d < i.size(); ++d) i[d] = starts[d] + i[d] * op.steps[d];
      return at(in_[0], i);
    });
  }

  Array operator()(const Pad& op) const {
    const Ints before = evaluate(op.before, sizes_);
    return each([&](Ints i) {
      for (size_t d = 0; d < i.size(); ++d) {
        i[d] -= before[d];
        if (i[d] < 0 || i[d] >= in_[0].shape[d]) return in_[1].elements[0];
      }
      return at(in_[0], i);
    });
  }

  Array operator()(const Concat& op) const {
    return each([&](Ints i) {
      auto source = in_.begin();
      for (; i[op.axis] >= source->shape[op.axis]; ++source) i[op.axis] -= source->shape[op.axis];
      return at(*source, i);
    });
  }

  Array operator()(const Unfold& op) const {
    const size_t rank = in_[0].shape.size();
    const size_t leading = rank - op.strides.size();
    return each([&](Ints i) {
      for (size_t d = 0; d < op.strides.size(); ++d) {
        i[leading + d] = i[leading + d] * op.strides[d] + i[rank + d] * op.dilations[d];
      }
      return at(in_[0], i);
    });
  }

  Array operator()(const Elementwise& op) const {
    return each([&](const Ints& i) {
      return compute_element(op.opcode, node_.inputs.back()->type, node_.type,
                             transformed(in_, [&](const Array& x) { return at(x, i); }));
    });
  }

  Array operator()(const Gather& /*op*/) const {
    return each([&](const Ints& i) { return at(in_[0], position(1, i)); });
  }

  Array operator()(const Scatter& /*op*/) const {
    Array result = in_[0];
    for_each_index(in_[1].shape, [&](const Ints& i) {
      result.elements[offset_of(position(2, i), shape_)] = at(in_[1], i);
    });
    return result;
  }

  Array operator()(const Reduce& op) const {
    return each([&](const Ints& i) {
      Scalar total = identity_of(op.combiner, node_.type);
      along(op.axes, i, [&](const Ints& j) { total = combine(op.combiner, total, at(in_[0], j)); });
      return convert(total, node_.type);
    });
  }

  Array operator()(const Normalize& op) const {
    Array result = in_[0];
    Ints rows = shape_;
    for (const int64_t axis : op.axes) rows[axis] = 1;
    for_each_index(rows, [&](const Ints& i) {
      std::vector<double> row;
      along(op.axes, i, [&](const Ints& j) { row.push_back(real_at(in_[0], j)); });
      normalize_in_place(row, op.norm, op.epsilon);
      auto next = row.begin();
      along(op.axes, i, [&](const Ints& j) {
        result.elements[offset_of(j, shape_)] = convert(*next++, node_.type);
      });
    });
    return result;
  }

  Array operator()(const MatMul& /*op*/) const {
    return each([&](const Ints& i) {
      Scalar total = identity_of(Opcode::Add, node_.type);
      Ints a = i;
      Ints b = i;
      for (int64_t k = 0; k < in_[0].shape.back(); ++k) {
        a.end()[-1] = b.end()[-2] = k;
        total = combine(Opcode::Add, total, combine(Opcode::Mul, at(in_[0], a), at(in_[1], b)));
      }
      return convert(total, node_.type);
    });
  }

  Array operator()(const Conv& op) const {
    Ints filter = in_[1].shape;
    filter[0] = 1;
    return each([&](const Ints& i) {
      double total = 0;
      Ints x = i;
      Ints w;
      for_each_index(filter, [&](const Ints& tap) {
        w = tap;
        w[0] = i[1];
        x[1] = i[1] / (shape_[1] / op.groups) * filter[1] + tap[1];
        for (size_t d = 2; d < i.size(); ++d) {
          x[d] = i[d] * op.strides[d - 2] + tap[d] * op.dilations[d - 2];
        }
        total += real_at(in_[0], x) * real_at(in_[1], w);
      });
      return convert(total, node_.type);
    });
  }

  Array operator()(const Custom& op) const {
    fail(Fault::Unsupported, "the interpreter cannot run the plugin '{}': use the CPU device",
         op.name);
  }

  Array operator()(const Attention& op) const {
    std::vector<double> weights;
    return each([&](const Ints& i) {
      if (i.back() == 0) weights = attention_weights(op, i);
      double total = 0;
      for (int64_t key = 0; key < std::ssize(weights); ++key) {
        total += weights[key] * real_at(in_[2], in_group(in_[2], in_matrix(i, key, i.back())));
      }
      return convert(total, node_.type);
    });
  }

 private:
  template <class Function>
  [[nodiscard]] Array each(const Function& element) const {
    Array result{shape_, {}};
    for_each_index(shape_, [&](const Ints& i) { result.elements.emplace_back(element(i)); });
    return result;
  }

  /// Visits the indices of the first input that differ from `index` only along `axes`.
  template <class Visit>
  void along(const Ints& axes, Ints index, const Visit& visit) const {
    for_each_index(permuted(in_[0].shape, axes), [&](const Ints& i) {
      auto next = i.begin();
      for (const int64_t axis : axes) index[axis] = *next++;
      visit(index);
    });
  }

  [[nodiscard]] Scalar combine(Opcode opcode, const Scalar& a, const Scalar& b) const {
    return apply_opcode(opcode, node_.type, std::array{a, b});
  }

  [[nodiscard]] Ints position(size_t first, const Ints& index) const {
    Ints result;
    for (const int64_t size : in_[0].shape) {
      const int64_t place = std::get<int64_t>(at(in_[first + result.size()], index));
      check(place >= -size && place < size, "the index {} is outside a dimension of {}", place,
            size);
      result.push_back(place < 0 ? place + size : place);
    }
    return result;
  }

  /// Where the head of the queries at `index` finds its keys or its values.
  [[nodiscard]] Ints in_group(const Array& x, Ints index) const {
    if (index.size() > 2) index.end()[-3] /= shape_.end()[-3] / x.shape.end()[-3];
    return index;
  }

  [[nodiscard]] bool sees(const Attention& op, const Ints& i, int64_t key) const {
    if (in_.size() <= 4) return true;
    const auto of_head = [&](const Array& x) { return real_at(x, in_matrix(i, 0, 0)); };
    const double lead = static_cast<double>(key - i.end()[-2]) - of_head(in_.end()[-2]);
    return static_cast<double>(key) < of_head(in_.back()) &&
           (op.keys_after < 0 || lead <= static_cast<double>(op.keys_after)) &&
           (op.keys_before < 0 || -lead <= static_cast<double>(op.keys_before));
  }

  [[nodiscard]] std::vector<double> attention_weights(const Attention& op, const Ints& i) const {
    const int64_t query = i.end()[-2];
    std::vector<double> scores(in_[1].shape.end()[-2]);
    for (int64_t key = 0; key < std::ssize(scores); ++key) {
      for (int64_t d = 0; d < in_[0].shape.back(); ++d) {
        scores[key] += real_at(in_[0], in_matrix(i, query, d)) *
                       real_at(in_[1], in_group(in_[1], in_matrix(i, key, d)));
      }
      scores[key] *= op.scale;
      if (op.cap > 0) scores[key] = op.cap * std::tanh(scores[key] / op.cap);
      if (in_.size() % 2 == 0) scores[key] += real_at(in_[3], in_matrix(i, query, key));
      if (!sees(op, i, key)) scores[key] = -INFINITY;
    }
    const bool masked = std::ranges::all_of(scores, [](double s) { return s == -INFINITY; });
    if (masked && op.zero_if_masked) return {};
    normalize_in_place(scores, Norm::Softmax, 0);
    return scores;
  }

  const Node& node_;
  const std::vector<Array>& in_;
  const SymValues& sizes_;
  Ints shape_;
};

}  // namespace

Ints evaluate(const Shape& shape, const SymValues& sizes) {
  return transformed(shape, [&](const Sym& size) { return evaluate(size, sizes); });
}

Scalar compute_element(Opcode opcode, DType operand_type, DType result_type,
                       std::span<const Scalar> operands) {
  if (opcode == Opcode::Bitcast) {
    std::array<std::byte, sizeof(int64_t)> bits{};
    write_scalar(bits.data(), operand_type, operands[0]);
    return read_scalar(bits.data(), result_type);
  }
  Scalar result = apply_opcode(opcode, operand_type, operands);
  if (operand_type == DType::UInt64 && is_float(result_type)) {
    result = static_cast<double>(static_cast<uint64_t>(std::get<int64_t>(result)));
  }
  return convert(result, result_type);
}

Array interpret(const Node& node, const std::vector<Array>& inputs, const SymValues& sizes) {
  if (node.is_composite()) return interpret_composite(node, inputs, evaluate(node.shape, sizes));
  return std::visit(Interpreter(node, inputs, sizes), node.op);
}

}  // namespace ingot::ir
