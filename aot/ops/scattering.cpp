// Operators that write at positions held in a tensor. Updates that meet are sorted together and
// combined in a fixed order, so a result never depends on which thread came first.

#include "aot/operators.h"
#include "aot/ops/indexing.h"
#include "ir/vocabulary/flow.h"
#include "support/error.h"

namespace ingot::aot {
namespace {

/// Rows of updates, each for one row of a matrix.
class Updates {
 public:
  explicit Updates(Value targets)
      : graph_(*targets->graph),
        order_(flattened(sorted_places(unsqueeze(targets, 0)))),
        targets_(settled(take(targets, 0, order_))) {}

  [[nodiscard]] Value combine(Opcode combiner, Value matrix, Value rows) const {
    const Sym& count = targets_->dim(0);
    const Value place = iota(graph_, {count}, 0);
    // Each trip doubles how many of the rows before it a row has taken in.
    const auto reach_further = [&](const Sym& trip, const Values& totals) {
      const Value earlier = place - power_of_two(graph_, trip);
      const Value other = take(totals[0], 0, kept_within(earlier, count));
      return Trip{
          {where(shares_target(earlier), elementwise(combiner, {other, totals[0]}), totals[0])}};
    };
    const Value totals = count_through(graph_, doublings_to(graph_, count), {take(rows, 0, order_)},
                                       reach_further)[0];
    // Only the last of each run has them all. The others go to a spare row.
    const Sym& height = matrix->dim(0);
    const Value row =
        where(shares_target(place + 1), size_value(graph_, height), unsqueeze(targets_, 1));
    const Value written = scatter(window_on(matrix, 0, 0, height + 1),
                                  elementwise(combiner, {take(matrix, 0, targets_), totals}),
                                  {row, iota(graph_, totals->shape, 1)});
    return slice(written, 0, 0, height);
  }

 private:
  /// A column that says whether each row has the target of the row at `other`.
  [[nodiscard]] Value shares_target(Value other) const {
    const Sym& count = targets_->dim(0);
    const Value theirs = take(targets_, 0, kept_within(other, count));
    return unsqueeze(both(is_within(other, count), equal(theirs, targets_)), 1);
  }

  Graph& graph_;
  Value order_;
  Value targets_;
};

/// Integers round down.
Value mean_of(const Updates& updates, Value matrix, Value rows) {
  const DType type =
      is_float(matrix->type) || size_of(matrix->type) == 8 ? matrix->type : DType::Int64;
  const auto ones = [&](Value x) { return filled(*x->graph, type, {x->dim(0), 1}, 1.0); };
  const Value total = updates.combine(Opcode::Add, cast(matrix, type), cast(rows, type));
  const Value count = updates.combine(Opcode::Add, ones(matrix), ones(rows));
  if (is_float(type)) return total / count;
  return total / count - cast(is_negative(elementwise(Opcode::Rem, {total, count})), type);
}

/// `leading` has positions along the first dimensions of the data, and each update is a whole slice
/// of the others.
Value scatter_at(Call& call, const Values& positions, const Values& leading, const Shape& places) {
  const Value x = call.input(0);
  const std::string kind = call.choice("reduction", {"none", "add", "mul", "max", "min", "mean"});
  if (kind == "none") return scatter(x, call.input(2), positions);
  check(call.input(2)->type == x->type, "the data and the updates differ in type");
  const Shape addressed = part(x->shape, 0, std::ssize(leading));
  const Sym width = product(part(x->shape, std::ssize(leading), x->rank()));
  const Value numbers = reshape(iota(call.graph(), {product(addressed)}, 0), addressed);
  const Updates updates(settled(flattened(broadcast_to(gather(numbers, leading), places))));
  const DType type = x->type == DType::Bool ? DType::Int64 : arithmetic_type(x->type);
  const Value matrix = reshape(cast(x, type), {product(addressed), width});
  const Value rows = reshape(cast(call.input(2), type), {product(places), width});
  const std::map<std::string, Opcode> combiners{
      {"add", Opcode::Add}, {"mul", Opcode::Mul}, {"max", Opcode::Max}, {"min", Opcode::Min}};
  const Value y = kind == "mean" ? mean_of(updates, matrix, rows)
                                 : updates.combine(combiners.at(kind), matrix, rows);
  return cast(reshape(y, x->shape), x->type);
}

Value scatter_elements(Call& call) {
  const Values positions = element_positions(call);
  return scatter_at(call, positions, positions, call.input(1)->shape);
}

Value scatter_tuples(Call& call) {
  const Value indices = call.input(1);
  const Values positions = tuple_positions(call.input(0), indices, 0);
  const int64_t last = indices->rank() - 1;
  const Values leading = transformed(count_up(0, indices->dim(last).constant()), [&](int64_t i) {
    return without_axes(slice(indices, last, i, 1), {last});
  });
  return scatter_at(call, positions, leading, part(indices->shape, 0, last));
}

}  // namespace

Operators scattering_operators() {
  return {
      {"Scatter", scatter_elements},
      {"ScatterElements", scatter_elements},
      {"ScatterND", scatter_tuples},
  };
}

}  // namespace ingot::aot
