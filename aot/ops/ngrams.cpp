// Counts the runs of tokens that a vocabulary lists.

#include "aot/operators.h"
#include "support/error.h"

namespace ingot::aot {
namespace {

/// How often each row of `grams` occurs in each row of `tokens`, with these steps between tokens.
Value occurrences(Value tokens, Value grams, int64_t step) {
  const Sym& size = grams->dim(1);
  const Shape windows{max(tokens->dim(1) - (size - 1) * step, 0), 1, size};
  Graph& graph = *tokens->graph;
  const Value places =
      iota(graph, windows, 0) + iota(graph, windows, 2) * static_cast<double>(step);
  const Value matches = cast(equal(take(tokens, 1, places), grams), DType::Float32);
  return without_axes(sum(reduce(Opcode::Min, matches, {3}), {1}), {1, 3});
}

Value count_grams(Call& call) {
  constexpr int64_t kMostSkips = 64;
  const auto list = [&](DType type, const auto& values, Ints shape) {
    return call.constant(Tensor::of(type, std::move(shape), {values.begin(), values.end()}));
  };
  const Value x = call.input(0);
  check(x->rank() == 1 || x->rank() == 2, "it needs a row of tokens, or a batch of rows");
  const Value tokens = cast(x->rank() == 1 ? unsqueeze(x, 0) : x, DType::Int64);
  const auto pool = call.attribute<Ints>("pool_int64s");
  const auto targets = call.attribute<Ints>("ngram_indexes");
  const Ints bounds = concatenated(call.attribute<Ints>("ngram_counts"), {std::ssize(pool)});
  const auto shortest = call.attribute<int64_t>("min_gram_length");
  const auto longest = call.attribute<int64_t>("max_gram_length");
  const auto skips = call.attribute<int64_t>("max_skip_count");
  check(std::ranges::is_sorted(bounds) && bounds[0] >= 0 && bounds.size() > 1 && !targets.empty(),
        "ngram_counts and ngram_indexes do not fit the pool");
  if (skips > kMostSkips) fail(Fault::Unsupported, "it can skip at most {} tokens", kMostSkips);

  Values counts;
  for (int64_t size = 1; size < std::ssize(bounds); ++size) {
    const Value grams = list(DType::Int64, part(pool, bounds[size - 1], bounds[size]),
                             {(bounds[size] - bounds[size - 1]) / size, size});
    Value& total = counts.emplace_back(
        filled(call.graph(), DType::Float32, {tokens->dim(0), grams->dim(0)}, 0.0));
    if (size < shortest || size > longest) continue;
    for (int64_t skip = 0; skip <= (size == 1 ? 0 : skips); ++skip)
      total = total + occurrences(tokens, grams, skip + 1);
  }
  const Value found = with_shape(concat(counts, 1), {tokens->dim(0), std::ssize(targets)});
  Value y = scatter(
      filled(call.graph(), DType::Float32, {tokens->dim(0), Sym(std::ranges::max(targets)) + 1},
             0.0),
      found,
      {iota(call.graph(), found->shape, 0), list(DType::Int64, targets, {std::ssize(targets)})});
  const std::string mode = call.choice("mode", {"TF", "IDF", "TFIDF"});
  if (mode == "IDF") y = minimum(y, scalar_like(y, 1));
  if (call.has("weights")) {
    const auto weights = call.attribute<Reals>("weights");
    if (mode != "TF")
      y = y * with_shape(list(DType::Float32, weights, {std::ssize(weights)}), {y->dim(1)});
  }
  return x->rank() == 1 ? flattened(y) : y;
}

}  // namespace

Operators ngram_operators() { return {{"TfIdfVectorizer", count_grams, "Integers, not strings"}}; }

}  // namespace ingot::aot
