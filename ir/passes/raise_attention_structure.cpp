// A mask is found by arithmetic rather than by its spelling: each comparison of integers in a bias
// becomes a Sym of the query's and the key's index, whose slopes say what it bounds.
#include <cmath>
#include <numeric>
#include <ranges>
#include <utility>

#include "ir/passes/raise.h"
#include "ir/passes/rewrite.h"
#include "ir/passes/views.h"
#include "ir/vocabulary/idioms.h"

namespace ingot::ir {
namespace {

/// How many nodes of one bias are looked at.
constexpr int kMostVisits = 512;

bool only_rearranges(Value x) { return x->is<Reshape, Broadcast, Transpose, Slice>(); }

/// `high - low`, which saturates far beyond any size: a model may say "no limit" with the largest
/// int64, and places are added to the result.
Value distance(Value low, Value high) {
  const auto limited = [](Value x) { return clamp(x, -0x1p60, 0x1p60); };
  const Value may_be_subtracted = equal(is_negative(low), is_negative(high));
  return where(may_be_subtracted, limited(high - low), limited(high) - limited(low));
}

/// The views on the way from a bias down to a node, the outermost first.
struct Path {
  Values views;
  Place place;

  [[nodiscard]] Path through(Value view) const {
    return {concatenated(views, {view}), source_of(view, place)};
  }
  /// `x`, which has the shape of the node at the end, as the bias sees it.
  [[nodiscard]] Value seen(Value x) const {
    for (const Value view : std::views::reverse(views))
      x = x->graph->add({view->op, x->type, view->shape, {x}});
    return x;
  }
};

/// A query sees a key only if `slack` + `per_query` · query + `per_key` · key is not negative.
struct Bound {
  int64_t per_query = 0;
  int64_t per_key = 0;
  Sym slack;          ///< A symbol that starts with # stands for a number from data.
  Value slack_value;  ///< The same, for each head.
};

class MaskRaiser {
 public:
  MaskRaiser(Attention& op, AttentionInputs& inputs)
      : op_(op),
        in_(inputs),
        graph_(*inputs.q->graph),
        last_(inputs.q->rank() - 1),
        query_(fmt::format("#{}", last_ - 1)),
        key_(fmt::format("#{}", last_)),
        per_head_(concatenated(part(inputs.bias->shape, 0, last_ - 1), {1, 1})) {}

  void raise() && {
    const Value rest = without_bounds(in_.bias, {{}, {any_index(in_.bias)}});
    if (!upper_ && !lower_ && !length_) return;
    in_.bias = uniform_value(rest) == 0 ? Value() : rest;
    in_.first_place = upper_   ? upper_->slack_value
                      : lower_ ? -lower_->slack_value
                               : for_each_head(0);
    in_.valid_keys = length_ ? length_->slack_value + 1 : for_each_head(in_.k->dim(-2));
    if (upper_) op_.keys_after = 0;
    if (lower_) op_.keys_before = upper_ ? (upper_->slack + lower_->slack).constant() : 0;
  }

 private:
  /// `x`, less the bounds that are taken from it.
  Value without_bounds(Value x, const Path& path) {
    if (++visits_ > kMostVisits || !is_float(x->type)) return x;
    if (only_rearranges(x)) return with_inputs(x, {without_bounds(x->inputs[0], path.through(x))});
    if (x->is(Opcode::Cast) || x->is(Opcode::Add))
      return with_inputs(x,
                         transformed(x->inputs, [&](Value y) { return without_bounds(y, path); }));
    for (size_t hiding = 1; hiding < 3 && x->is(Opcode::Select); ++hiding) {
      // Any finite number lets a row that is all masked see its keys.
      if (uniform_value(x->inputs[hiding]) != -INFINITY) continue;
      Values inputs = x->inputs;
      inputs[0] = without_bounds(inputs[0], hiding == 2, path);
      inputs[3 - hiding] = without_bounds(inputs[3 - hiding], path);
      return with_inputs(x, inputs);
    }
    return x;
  }

  /// The same for a condition, which has the value `shows` where a key is seen.
  Value without_bounds(Value x, bool shows, const Path& path) {
    if (++visits_ > kMostVisits) return x;
    if (only_rearranges(x))
      return with_inputs(x, {without_bounds(x->inputs[0], shows, path.through(x))});
    if (x->is(Opcode::Not)) return with_inputs(x, {without_bounds(x->inputs[0], !shows, path)});
    if (x->is(shows ? Opcode::And : Opcode::Or)) {
      Values parts =
          transformed(x->inputs, [&](Value y) { return without_bounds(y, shows, path); });
      if (uniform_value(parts[0]) == shows) return parts[1];
      return uniform_value(parts[1]) == shows ? parts[0] : with_inputs(x, parts);
    }
    const std::optional<Bound> bound = as_bound(x, shows, path);
    return bound && take(*bound) ? filled(graph_, DType::Bool, x->shape, int64_t{shows}) : x;
  }

  bool take(const Bound& bound) {
    const auto slopes = std::pair(bound.per_query, bound.per_key);
    const auto is = [&](int64_t per_query, int64_t per_key) {
      return slopes == std::pair(per_query, per_key);
    };
    if (is(0, -1) && !length_) {
      length_ = bound;
      return true;
    }
    if (!is(1, -1) && !is(-1, 1)) return false;
    std::optional<Bound>& own = is(1, -1) ? upper_ : lower_;
    const std::optional<Bound>& other = is(1, -1) ? lower_ : upper_;
    const Sym width = other ? other->slack + bound.slack : 0;
    if (own || !width.is_constant() || width.constant() < 0) return false;
    own = bound;
    return true;
  }

  std::optional<Bound> as_bound(Value x, bool shows, const Path& path) {
    if ((!x->is(Opcode::Less) && !x->is(Opcode::LessEqual)) || x->inputs[0]->type != DType::Int64)
      return std::nullopt;
    const Value low = x->inputs[shows ? 0 : 1];
    const Value high = x->inputs[shows ? 1 : 0];
    const int64_t strictness = x->is(Opcode::Less) == shows ? 1 : 0;
    const std::optional<Sym> a = formula_at(low, path.place);
    const std::optional<Sym> b = formula_at(high, path.place);
    if (!a || !b) return std::nullopt;

    const Sym whole = *b - *a - strictness;
    const auto at = [&](const Sym& query, const Sym& key) {
      return substitute(whole, {{query_, query}, {key_, key}});
    };
    const Sym slack = at(0, 0);
    const Sym per_query = at(1, 0) - slack;
    const Sym per_key = at(0, 1) - slack;
    const Syms index = any_index(in_.bias);
    if (!per_query.is_constant() || !per_key.is_constant() ||
        whole != slack + per_query * index[last_ - 1] + per_key * index[last_])
      return std::nullopt;

    bool is_of_sizes = true;
    for_each_atom(
        slack, [&](const Atom& atom) { is_of_sizes = is_of_sizes && !atom.name.starts_with('#'); });
    const auto corner = [&](Value y) {
      return slice(slice(path.seen(y), last_, 0, 1), last_ - 1, 0, 1);
    };
    Bound bound{per_query.constant(), per_key.constant(), slack,
                is_of_sizes ? for_each_head(slack)
                            : corner(distance(low, high) - static_cast<double>(strictness))};
    // A lone query's index is always zero, so it shows no slope.
    if (in_.bias->dim(-2) == 1 && bound.per_key == 1) bound.per_query = -1;
    return bound;
  }

  /// An int64's element. Nothing if data or an unknown operation makes it differ within a head.
  std::optional<Sym> formula_at(Value x, const Place& place) {
    if (++visits_ > kMostVisits) return std::nullopt;
    if (only_rearranges(x)) return formula_at(x->inputs[0], source_of(x, place));
    if (const auto* op = x->as<Iota>()) return place.index[op->axis];
    if (const auto* op = x->as<Literal>()) {
      if (const std::optional<Sym> value = progression_at(*op, x->shape, place)) return value;
    }
    if (x->is(Opcode::Add) || x->is(Opcode::Sub)) {
      const std::optional<Sym> a = formula_at(x->inputs[0], place);
      const std::optional<Sym> b = a ? formula_at(x->inputs[1], place) : a;
      if (b) return x->is(Opcode::Add) ? *a + *b : *a - *b;
    }
    const auto varies = [&](const Sym& i) { return depends_on(i, query_) || depends_on(i, key_); };
    if (std::ranges::any_of(place.index, varies)) return std::nullopt;
    // A size is never negative, so any number is the difference of two.
    const std::string name = fmt::format("#%{}{}", x->id, place.index);
    return Sym::size(name + "+") - Sym::size(name + "-");
  }

  /// Small ranges are folded into literals. Nothing unless each axis adds equal steps.
  static std::optional<Sym> progression_at(const Literal& op, const Shape& shape,
                                           const Place& place) {
    const auto element = [&](int64_t flat) { return std::get<Sym>(op.elements[flat]); };
    const auto is_huge = [](const Element& x) {  // Numbers that mean "to the end" would overflow.
      const int64_t number = std::get<Sym>(x).constant();
      return number > kLargestSize || number < -kLargestSize;
    };
    if (std::ranges::any_of(op.elements, is_huge)) return std::nullopt;
    Sym value = element(0);
    if (op.elements.size() == 1) return value;
    int64_t stride = 1;
    for (size_t axis = shape.size(); axis-- > 0; stride *= shape[axis].constant()) {
      if (shape[axis] == 1) continue;
      const Sym step = element(stride) - element(0);
      for (int64_t flat = 0; flat < std::ssize(op.elements); ++flat) {
        const bool is_first = flat / stride % shape[axis].constant() == 0;
        if (!is_first && element(flat) - element(flat - stride) != step) return std::nullopt;
      }
      value = value + step * place.index[axis];
    }
    return value;
  }

  Value for_each_head(const Sym& size) { return broadcast_to(size_value(graph_, size), per_head_); }
  Value with_inputs(Value x, const Values& inputs) {
    return inputs == x->inputs ? x : graph_.add({x->op, x->type, x->shape, inputs});
  }

  Attention& op_;
  AttentionInputs& in_;
  Graph& graph_;
  int64_t last_;
  std::string query_;
  std::string key_;
  Shape per_head_;
  int visits_ = 0;
  std::optional<Bound> upper_;   ///< key ≤ query + slack
  std::optional<Bound> lower_;   ///< key ≥ query − slack
  std::optional<Bound> length_;  ///< key ≤ slack
};

/// One of each `count` heads.
Value without_shared_heads(Value x, int64_t count) {
  const int64_t axis = x->rank() - 3;
  Shape shape = x->shape;
  shape[axis] = shape[axis] / count;
  const Value repeated = x->is<Reshape>() ? x->inputs[0] : x;
  for (int64_t i = 0; repeated->is<Broadcast>() && i < repeated->rank(); ++i) {
    // The usual spelling repeats one axis alone, just outside a head's rows and features.
    Shape once = repeated->shape;
    const bool repeats_heads = std::exchange(once[i], 1) == count &&
                               product(part(once, i, std::ssize(once))) == x->dim(-2) * x->dim(-1);
    if (repeats_heads && repeated->inputs[0]->shape == once)
      return reshape(repeated->inputs[0], shape);
  }
  return slice(x, axis, 0, shape[axis], count);
}

}  // namespace

Graph raise_attention_structure(const Graph& graph) {
  return rewrite(graph, [](Value old, Rewriter& rewriter) -> Value {
    if (!old->is<Attention>() || contains(old->shape, Sym(0))) return {};
    Attention op = *old->as<Attention>();
    AttentionInputs in = AttentionInputs::of(transformed(old->inputs, std::cref(rewriter)));
    if (in.bias && !in.first_place && in.k->dim(-2) != 0) MaskRaiser(op, in).raise();
    if (const int64_t count = std::gcd(heads_alike(in.k), heads_alike(in.v)); count > 1) {
      in.k = without_shared_heads(in.k, count);
      in.v = without_shared_heads(in.v, count);
    }
    return rewriter.graph().add({op, old->type, old->shape, in.list()});
  });
}

}  // namespace ingot::ir
