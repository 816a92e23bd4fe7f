// Einsum, as products of two operands at a time, from left to right.
#include "aot/operators.h"

namespace ingot::aot {
namespace {

/// A letter's code, or for the dimensions of an ellipsis, ..., -2, -1.
using Labels = Ints;

struct Operand {
  Value value;
  Labels labels;

  [[nodiscard]] int64_t axis_of(int64_t label) const {
    return std::ranges::find(labels, label) - labels.begin();
  }
  [[nodiscard]] Ints axes_of(const Labels& some) const {
    return transformed(some, [&](int64_t label) { return axis_of(label); });
  }
  [[nodiscard]] Shape sizes_of(const Labels& some) const {
    return permuted(value->shape, axes_of(some));
  }
  [[nodiscard]] Value in_order(const Labels& all) const { return transpose(value, axes_of(all)); }
};

Labels among(Labels labels, const Labels& others) {
  std::erase_if(labels, [&](int64_t label) { return !contains(others, label); });
  return labels;
}

Labels except(Labels labels, const Labels& others) {
  std::erase_if(labels, [&](int64_t label) { return contains(others, label); });
  return labels;
}

Labels distinct(const Labels& labels) {
  Labels result;
  for (const int64_t label : labels) {
    if (!contains(result, label)) result.push_back(label);
  }
  return result;
}

Labels parse_term(std::string_view term, int64_t ellipsis_rank) {
  const size_t dots = std::min(term.find("..."), term.size());
  const auto letters = [&](std::string_view piece) {
    return transformed(piece, [&](char c) -> int64_t {
      check((c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'),
            "the term '{}' must be letters and at most one ellipsis", term);
      return c;
    });
  };
  if (dots == term.size()) return letters(term);
  return concatenated(concatenated(letters(term.substr(0, dots)), count_up(-ellipsis_rank, 0)),
                      letters(term.substr(dots + 3)));
}

/// A label that an operand has twice picks its diagonal.
Operand with_distinct_labels(const Operand& x) {
  const Labels labels = distinct(x.labels);
  if (labels == x.labels) return x;
  Graph& graph = *x.value->graph;
  const Operand result{{}, labels};
  const Shape shape = x.sizes_of(labels);
  Values positions;
  for (const int64_t axis : result.axes_of(x.labels)) {
    const Sym& size = x.value->shape[positions.size()];
    graph.require(equal(size, shape[axis]), "one label has the sizes {} and {}",
                  {shape[axis], size});
    positions.push_back(iota(graph, shape, axis));
  }
  return {gather(x.value, positions), labels};
}

std::vector<Operand> read_operands(std::string_view terms, const Values& inputs) {
  check(std::ranges::count(terms, ',') + 1 == std::ssize(inputs),
        "the equation needs one term for each input");
  std::vector<Operand> operands;
  for (const Value x : inputs) {
    const std::string_view term = terms.substr(0, terms.find(','));
    terms.remove_prefix(std::min(term.size() + 1, terms.size()));
    const Labels labels = parse_term(term, x->rank() - std::ssize(parse_term(term, 0)));
    check(std::ssize(labels) == x->rank(), "the term '{}' does not fit {}", term, x);
    operands.push_back({x, labels});
  }
  return operands;
}

Labels labels_of(std::span<const Operand> operands) {
  Labels all;
  for (const Operand& operand : operands) all = concatenated(std::move(all), operand.labels);
  return all;
}

/// The ellipsis, and then the letters that appear once, in order.
Labels implied_result(Labels all) {
  std::ranges::sort(all);
  Labels result = distinct(all);
  std::erase_if(result, [&](int64_t x) { return x >= 0 && std::ranges::count(all, x) > 1; });
  return result;
}

Operand summed_down_to(const Operand& x, const Labels& needed) {
  const Ints axes = x.axes_of(except(x.labels, needed));
  return {without_axes(sum(x.value, axes), axes), among(x.labels, needed)};
}

Operand contract(Operand a, Operand b, const Labels& needed) {
  a = summed_down_to(a, concatenated(needed, b.labels));
  b = summed_down_to(b, concatenated(needed, a.labels));
  const Labels shared = among(a.labels, b.labels);
  const Labels batch = among(shared, needed);
  const Labels summed = except(shared, needed);
  const Shape depth = broadcast_shapes(a.sizes_of(summed), b.sizes_of(summed));
  const auto as_matrices = [&](const Operand& x, const Labels& own) {
    const Shape leading = x.sizes_of(batch);
    const Value whole = broadcast_to(x.in_order(concatenated(concatenated(batch, own), summed)),
                                     concatenated(concatenated(leading, x.sizes_of(own)), depth));
    return reshape(whole, concatenated(leading, {product(x.sizes_of(own)), product(depth)}));
  };
  const Labels rows = except(a.labels, shared);
  const Labels columns = except(b.labels, shared);
  const Value left = as_matrices(a, rows);
  const Value right = transposed(as_matrices(b, columns));
  const Value y = summed.empty() ? left * right : matmul(left, right);
  return {with_axes_as(y, y->rank() - 2, 2, concatenated(a.sizes_of(rows), b.sizes_of(columns))),
          concatenated(concatenated(batch, rows), columns)};
}

Value einsum(Call& call) {
  auto equation = call.attribute<std::string>("equation");
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  const std::vector<Operand> operands = read_operands(equation.substr(0, arrow), call.inputs());
  const Labels all = labels_of(operands);
  const int64_t ellipsis_rank = all.empty() ? 0 : -std::ranges::min(all);
  const Labels result = arrow == std::string::npos
                            ? implied_result(all)
                            : parse_term(equation.substr(arrow + 2), ellipsis_rank);
  check(distinct(among(result, all)) == result,
        "each label of the result must appear there once, and in an input");

  Operand total = with_distinct_labels(operands[0]);
  for (size_t i = 1; i < operands.size(); ++i) {
    const Labels needed = concatenated(result, labels_of(std::span(operands).subspan(i + 1)));
    total = contract(total, with_distinct_labels(operands[i]), needed);
  }
  return summed_down_to(total, result).in_order(result);
}

}  // namespace

Operators einsum_operators() { return {{"Einsum", einsum}}; }

}  // namespace ingot::aot
