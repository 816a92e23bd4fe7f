#include "jit/lower/operations.h"

#include <cmath>
#include <numeric>

#include "codegen/program.h"
#include "ir/vocabulary/ops.h"
#include "jit/lower/formula.h"

namespace ingot::jit {
namespace {

/// Tensor cores take features in eights.
constexpr int64_t kFeatureUnit = 8;
/// A kernel sums this many features of a value with them, and without.
constexpr int64_t kWidestValue = 256;
constexpr int64_t kWidestScalarValue = 128;
/// With fewer queries than this, heads that share keys are worth taking together.
constexpr int64_t kFewQueries = 64;
/// With no more queries or keys than this, the scores are about as large as the operands.
constexpr int64_t kShortSequence = 256;
/// A band of queries may have more than that, up to this many scores.
constexpr int64_t kScoresInBand = 32 << 20;

/// Makes the queries of heads that share keys and values into more rows of one head.
void fold_shared_heads(Values& inputs) {
  const int64_t count = std::gcd(heads_alike(inputs[1]), heads_alike(inputs[2]));
  if (count == 1 || inputs[0]->dim(-2).range().high >= kFewQueries) return;
  const int64_t axis = inputs[0]->rank() - 3;
  for (size_t i = 0; i < inputs.size(); ++i) {
    Shape shape = inputs[i]->shape;
    shape[axis] = shape[axis] / count;
    shape[axis + 1] = shape[axis + 1] * count;
    inputs[i] = i == 1 || i == 2 ? slice(inputs[i], axis, 0, shape[axis], count)
                                 : reshape(inputs[i], shape);
  }
}

/// In a row that float16's lowest number masks wholly, a sum would keep only 8 bits of each score's
/// fraction. Softmax is the same without the row's highest bias, so that goes first.
Value bias_for(Value scores, Value bias) {
  const Value wide = cast(bias, scores->type);
  if (bias->type != DType::Float16) return wide;
  const Value highest = reduce(Opcode::Max, wide, {last_axis(wide)});
  return wide - maximum(highest, scalar_like(highest, -65504));
}

/// Whether it is a sum of terms that each repeat along some axis, as relative positions by row and
/// by column do.
bool is_outer_sum(Value bias) {
  const Value base = base_of(bias);
  const auto repeats = [](Value x) { return x->is<Broadcast, Literal>(); };
  return base->is<Elementwise>() && std::ranges::all_of(base->inputs, repeats) &&
         product(base->shape) == product(bias->shape);
}

/// The products that make such terms write them in any order at no cost. In their own order,
/// adjacent queries may lie so far apart that they evict each other from L1.
Value with_terms_in_order(Value bias) {
  const Value sum = bias->is<Reshape>() ? bias->inputs[0] : bias;
  if (!is_outer_sum(bias) || sum != base_of(bias)) return bias;
  const Values terms = transformed(sum->inputs, [](Value x) {
    const bool is_moved_product = x->is<Broadcast>() && base_of(x)->is<MatMul>();
    return is_moved_product ? broadcast_to(copy(x->inputs[0]), x->shape) : x;
  });
  return reshape(sum->graph->add({sum->op, sum->type, sum->shape, terms}), bias->shape);
}

class AttentionLowering {
 public:
  AttentionLowering(const Attention& op, const codegen::Target& target, Layouts& layouts)
      : op_(op), target_(target), layouts_(layouts), products_(target, layouts) {}

  Value attend(const Values& inputs) {
    const DType type = inputs[2]->type;
    const Sym& queries = inputs[0]->dim(-2);
    const Sym& width = inputs[2]->dim(-1);
    const bool has_kernel = op_.cap <= 0 && std::ranges::none_of(inputs, [](Value x) {
                              return x->type == DType::Float64;
                            });
    if (has_kernel && attends_on_tensor_cores(inputs[0], inputs[2], type, target_))
      return fused(inputs, kFeatureUnit, kFeatureUnit);
    if (std::min(queries.range().high, inputs[1]->dim(-2).range().high) <= kShortSequence)
      return in_steps(inputs);
    const bool is_scalar = has_kernel && !codegen::uses_tensor_cores(type, target_);
    if (is_scalar && width.is_constant() && width.constant() <= kWidestScalarValue)
      return scalar(inputs);
    if (queries.is_constant()) return in_bands(inputs);
    const Sym scores = product(batch_of(inputs[0])) * queries * inputs[1]->dim(-2);
    if (!has_kernel || (!is_scalar && scores.range().high <= kScoresInBand))
      return in_steps(inputs);
    if (is_scalar || !width.is_constant()) return in_slices(inputs, kWidestScalarValue);
    const int64_t slices = ceil_div(width.constant(), kWidestValue);
    return in_slices(inputs, round_up(ceil_div(width.constant(), slices), kFeatureUnit));
  }

 private:
  /// Keys and values are padded with zeros to whole units.
  Value fused(Values inputs, int64_t key_unit, int64_t value_unit) {
    const int64_t last = last_axis(inputs[0]);
    const Sym width = inputs[2]->dim(-1);
    for (size_t i = 0; i < 3; ++i) {
      // A CPU's vectors run along the keys.
      const int64_t axis = i == 1 && !target_.is_gpu() ? last - 1 : last;
      inputs[i] = layouts_.demand(pad_to_multiple(inputs[i], last, i == 2 ? value_unit : key_unit),
                                  axis, products_.piece_width(inputs[i]->type));
    }
    if (inputs.size() > 3) {
      if (target_.is_gpu()) inputs[3] = with_terms_in_order(inputs[3]);
      lay_out_bias(inputs[3]);
      const Value spans = target_.is_gpu() ? find_key_spans(inputs[3], inputs[2]->type) : Value();
      if (spans) inputs.push_back(spans);
    }
    const Shape shape = concatenated(part(inputs[0]->shape, 0, last), {inputs[2]->dim(-1)});
    return slice(products_.add({op_, inputs[2]->type, shape, inputs}), last, 0, width);
  }

  /// An outer sum is far larger than its terms. So the kernel adds them, and only they are stored.
  void lay_out_bias(Value bias) {
    for (const Value term : is_outer_sum(bias) ? base_of(bias)->inputs : Values{bias})
      layouts_.try_demand(term, last_axis(term), 1);
  }

  /// On a GPU, four lanes share a row's values, a piece each.
  Value scalar(const Values& inputs) {
    const int64_t piece = products_.piece_width(inputs[2]->type);
    return fused(inputs, piece, target_.is_gpu() ? 4 * piece : 1);
  }

  /// Each slice of the values is a head of its own, which works out the same scores.
  Value in_slices(Values inputs, int64_t in_slice) {
    const int64_t axis = inputs[0]->rank() - 2;
    const Sym width = inputs[2]->dim(-1);
    const Sym slices = ceil_div(width, Sym(in_slice));
    const Shape rows = part(inputs[0]->shape, 0, axis + 1);
    for (size_t i = 0; i < inputs.size(); ++i) {
      Value& x = inputs[i];
      if (i == 2) {
        const Shape split = concatenated(part(x->shape, 0, axis + 1), {slices, in_slice});
        x = move_axis(reshape(pad_to_multiple(x, axis + 1, in_slice), split), axis + 1, axis);
      } else {
        x = broadcast_to(unsqueeze(x, axis),
                         concatenated(batch_of(x), {slices, x->dim(-2), x->dim(-1)}));
      }
    }
    const Value apart = codegen::uses_tensor_cores(inputs[2]->type, target_)
                            ? fused(inputs, kFeatureUnit, kFeatureUnit)
                            : scalar(inputs);
    const Value joined =
        reshape(move_axis(apart, axis, axis + 1), concatenated(rows, {slices * in_slice}));
    return slice(joined, axis + 1, 0, width);
  }

  /// The steps for a band of queries at a time, whose scores then take turns in memory.
  Value in_bands(const Values& inputs) {
    const int64_t axis = inputs[0]->rank() - 2;
    const int64_t queries = inputs[0]->dim(axis).constant();
    const Sym in_row = product(batch_of(inputs[0])) * inputs[1]->dim(axis);
    const int64_t fitting = in_row.is_constant() ? kScoresInBand / in_row.constant() : 0;
    const int64_t rows = round_up(std::max<int64_t>(fitting, 1), kShortSequence);
    Values bands;
    for (int64_t top = 0; top < queries; top += rows) {
      Values band = inputs;
      for (size_t i = 0; i < band.size(); i += 3)  // The queries, and the bias.
        band[i] = slice(band[i], axis, top, std::min(rows, queries - top));
      bands.push_back(in_steps(band));
    }
    const Value joined = concat(bands, axis);
    if (bands.size() > 1)
      layouts_.try_demand(joined, axis + 1, 1);  // Each is written in its place.
    return joined;
  }

  Value in_steps(const Values& inputs) {
    // Scores are capped because they get large, perhaps too large for 16 bits.
    const auto operand = [&](size_t i) { return op_.cap > 0 ? widened(inputs[i]) : inputs[i]; };
    const Value q = operand(0);
    Value scores = widened(products_.multiply(q, transposed(operand(1)), false)) * op_.scale;
    if (op_.cap > 0) scores = unary(Opcode::Tanh, scores * (1 / op_.cap)) * op_.cap;
    if (inputs.size() > 3) scores = scores + bias_for(scores, inputs[3]);
    Value weights = normalize(Norm::Softmax, scores, {last_axis(scores)});
    if (op_.zero_if_masked)
      weights =
          where(equal(scores, scalar_like(scores, -INFINITY)), scalar_like(weights, 0), weights);
    return products_.multiply(cast(weights, inputs[2]->type), inputs[2], false);
  }

  const Attention& op_;
  const codegen::Target& target_;
  Layouts& layouts_;
  ProductLowering products_;
};

}  // namespace

bool attends_on_tensor_cores(Value q, Value v, DType type, const codegen::Target& target) {
  return codegen::keeps_head_on_chip(q->dim(-1), type, target) &&
         codegen::keeps_head_on_chip(v->dim(-1), type, target);
}

Value lower_attention(Values inputs, const Attention& op, const codegen::Target& target,
                      Layouts& layouts) {
  const Shape shape = concatenated(batch_of(inputs[0]), {inputs[0]->dim(-2), inputs[2]->dim(-1)});
  if (inputs[1]->dim(-2) == 0) return filled(*inputs[0]->graph, inputs[2]->type, shape, 0.0);
  fold_shared_heads(inputs);
  return reshape(AttentionLowering(op, target, layouts).attend(inputs), shape);
}

}  // namespace ingot::jit
