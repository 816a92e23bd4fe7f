// GroupQueryAttention: one step of a language model's attention, with the upkeep of its cache.
#include <cmath>

#include "aot/operators.h"
#include "aot/ops/microsoft_attention.h"

namespace ingot::aot {
namespace {

/// Where a step's tokens go in each sequence's cache. Values are [batch, 1, 1, 1].
///
/// A cache that slides has a fixed capacity, and its first row is no longer the first token. The
/// step works on a copy with room for its own tokens, from which the oldest are then dropped.
class Step {
 public:
  Step(Call& call, Value q)
      : graph_(call.graph()),
        count_(q->dim(2)),
        window_(call.integer("local_window_size", -1)),
        longest_(call.size(6)),
        rows_(longest_) {
    const auto read = [&](size_t index) {
      return cast(reshape(call.input(index), {q->dim(0), 1, 1, 1}), DType::Int64);
    };
    end_ = read(5) + 1;
    // A prompt may be padded at its end.
    const Value added = call.has_input(16) ? read(16) : size_value(graph_, count_);
    start_ = maximum(end_ - added, scalar_like(end_, 0));
    first_row_ = start_;
    if (!call.flag("sliding_window_cache")) return;
    check(window_ > 0 && call.input(3)->rank() == 4,
          "a cache that slides needs a window and a past");
    capacity_ = call.input(3)->dim(2);
    graph_.require(non_negative(*capacity_ - window_),
                   "its cache holds {} tokens, but must hold the window of {}",
                   {*capacity_, window_});
    rows_ = *capacity_ + count_;
    first_row_ = start_ - dropped_by(start_);
  }

  /// How many rows of the cache may be in use.
  [[nodiscard]] const Sym& rows() const { return rows_; }
  /// Among all of a sequence's tokens, as [batch, 1, tokens, 1].
  [[nodiscard]] Value positions() const { return start_ + count_along(graph_, count_, 2, 4); }

  /// `past` may be null, and may have room to spare.
  [[nodiscard]] Value append(Value past, Value heads) const {
    if (!past) past = slice(heads, 2, 0, 0);
    check(past->rank() == 4, "the past needs 4 dimensions");
    past = with_shape(past, {heads->dim(0), heads->dim(1), past->dim(2), heads->dim(3)});
    const Sym room = max(past->dim(2), rows_);
    // What is not in use may hold anything, and zero times a NaN is no zero.
    const Value kept =
        or_zero(less(count_along(graph_, room, 2, 4), first_row_), window_on(past, 2, 0, room));
    // A length that makes no sense fails the run, as an index out of range.
    const Value is_sound =
        both(is_within(end_ - 1, longest_), is_within(first_row_, past->dim(2) + 1));
    Values places =
        transformed(count_up(0, 4), [&](int64_t i) { return iota(graph_, heads->shape, i); });
    places[2] = where(is_sound, own_rows(), size_value(graph_, room));
    return scatter(kept, heads, places);
  }

  /// What the next step gets of a cache that has been appended to.
  [[nodiscard]] Value present(Value cache) const {
    if (!capacity_) return cache;
    Shape shape = cache->shape;
    shape[2] = *capacity_;
    const Value row = iota(graph_, shape, 2) + (dropped_by(end_) - dropped_by(start_));
    return or_zero(is_within(row, rows_), take_along(cache, 2, kept_within(row, rows_)));
  }

  /// From a column for each token to one for each row.
  [[nodiscard]] Value by_row(Value bias) const {
    if (!capacity_) return bias;
    check(bias->rank() == 4, "the bias needs 4 dimensions");
    Shape shape = bias->shape;
    shape[0] = end_->dim(0);
    const Value columns = broadcast_to(bias, shape);
    shape[3] = rows_;
    return take_along(columns, 3,
                      kept_within(iota(graph_, shape, 3) + dropped_by(start_), bias->dim(3)));
  }

  /// Which rows each token sees. A window that is not positive has no end.
  [[nodiscard]] Value sees() const {
    const Value key = iota(graph_, {rows_}, 0);
    const Value is_earlier = at_most(key, own_rows());
    return window_ > 0 ? both(is_earlier, less(own_rows() - key, size_value(graph_, window_)))
                       : is_earlier;
  }

 private:
  [[nodiscard]] Value own_rows() const { return first_row_ + count_along(graph_, count_, 2, 4); }

  /// Of so many tokens. A full cache drops, at once, all those that the next token does not see.
  [[nodiscard]] Value dropped_by(Value tokens) const {
    const Sym capacity = capacity_.value_or(longest_);
    const Value at_once = size_value(graph_, max(capacity - window_ + 1, 1));
    const Value excess = maximum(tokens - size_value(graph_, capacity), scalar_like(tokens, 0));
    return (excess + at_once - 1) / at_once * at_once;
  }

  Graph& graph_;
  Sym count_;
  int64_t window_;
  Sym longest_;
  Sym rows_;
  std::optional<Sym> capacity_;  ///< If the cache slides.
  Value end_;
  Value start_;
  Value first_row_;  ///< Of the step's first token.
};

Values read_grouped_heads(Call& call) {
  const int64_t queries = head_count(call, "num_heads");
  const int64_t keys = head_count(call, "kv_num_heads");
  check(queries < INT32_MAX && queries % keys == 0, "num_heads must be a multiple of kv_num_heads");
  if (!call.has_input(1))
    return split_along(heads_of(call.input(0), queries + 2 * keys), 1, {queries, keys, keys});
  return {heads_of(call.input(0), queries), heads_of(call.input(1), keys),
          heads_of(call.input(2), keys)};
}

/// The queries or the keys, normalized and rotated if the call says so.
Value prepared(Call& call, const Step& step, Value heads, size_t gain, const std::string& epsilon) {
  const double small = call.real(epsilon, call.real("qk_norm_epsilon", 1e-6F));
  if (call.has_input(gain)) {
    heads = cast(normalize(Norm::Rms, widened(heads), {3}, small) *
                     broadcast_to(widened(call.input(gain)), heads->shape),
                 heads->type);
  }
  const bool interleaves = call.flag("rotary_interleaved");
  const Value given = call.optional_input(9);
  if (!call.flag("do_rotary")) return heads;
  return rotated(call, heads, given ? given : without_axes(step.positions(), {1, 3}), 7,
                 interleaves);
}

Values attend_in_groups(Call& call) {
  call.only("causal", 1);
  call.only("qk_output", 0);
  for (const char* name : {"k_quant_type", "v_quant_type"}) call.choice(name, {"NONE"});
  check(!call.has_input(12) && !call.has_input(13), "only a quantized cache has scales");
  const Values heads = read_grouped_heads(call);
  const Step step(call, heads[0]);
  const Value q = prepared(call, step, heads[0], 14, "q_norm_epsilon");
  const Value k = prepared(call, step, heads[1], 15, "k_norm_epsilon");
  const Value keys = step.append(call.optional_input(3), k);
  const Value values = step.append(call.optional_input(4), heads[2]);
  Value bias = call.has_input(10) ? step.by_row(call.input(10)) : scalar_like(q, 0);
  bias = where(step.sees(), bias, scalar_like(q, -INFINITY));

  // A sink is the score of one more key, whose value is zero.
  const bool has_sink = call.integer("smooth_softmax", 0) == 1 || call.has_input(11);
  if (has_sink) {
    const Value sink = call.has_input(11) ? placed_at(call.input(11), 1, 4) : scalar_like(q, 0);
    const Shape rows = part(q->shape, 0, 3);
    bias = concat({broadcast_to(bias, concatenated(rows, {step.rows()})),
                   broadcast_to(sink, concatenated(rows, {1}))},
                  3);
  }
  const auto in_use = [&](Value x) {
    return window_on(slice(x, 2, 0, step.rows()), 2, 0, step.rows() + (has_sink ? 1 : 0));
  };
  return {attend_heads(call, q, in_use(keys), in_use(values), bias, call.real("softcap", 0)),
          step.present(keys), step.present(values)};
}

}  // namespace

Operators microsoft_grouped_attention_operators() {
  return {{"com.microsoft.GroupQueryAttention", attend_in_groups, "The cache is not quantized"}};
}

}  // namespace ingot::aot
