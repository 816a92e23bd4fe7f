// Random numbers, as a hash of the layer's seed, of a count that rises with each run, and of each
// element's place. So they are the same on every device, and new in every run. For a layer without
// a seed, the context's seed decides where the count starts: see ir::Draws.

#include <bit>
#include <cmath>
#include <numbers>

#include "aot/operators.h"
#include "ir/flow.h"
#include "ir/vocabulary/flow.h"
#include "support/error.h"

namespace ingot::aot {
namespace {

Value word(Graph& graph, uint64_t bits) {
  return filled(graph, DType::UInt64, {}, static_cast<int64_t>(bits));
}

/// The number at `place` in the SplitMix64 stream that starts from `state`.
Value split_mix(Value state, Value place) {
  Graph& graph = *state->graph;
  const auto folded = [&](Value x, uint64_t distance) {
    return elementwise(Opcode::BitXor,
                       {x, elementwise(Opcode::ShiftRight, {x, word(graph, distance)})});
  };
  Value x = state + (cast(place, DType::UInt64) + 1) * word(graph, 0x9E37'79B9'7F4A'7C15);
  x = folded(x, 30) * word(graph, 0xBF58'476D'1CE4'E5B9);
  return folded(folded(x, 27) * word(graph, 0x94D0'49BB'1331'11EB), 31);
}

/// Strictly between 0 and 1.
Value uniform(Call& call, const Shape& shape, DType type) {
  Graph& graph = call.graph();
  // Layers without a seed differ by their place in the graph.
  const auto seed =
      std::bit_cast<uint64_t>(call.real("seed", -0.5 - static_cast<double>(graph.size())));
  const flow::Draw draw{graph.new_size(graph.size()), !call.has("seed")};
  graph.add({draw, DType::Bool, {}, {}});
  const Value stream = split_mix(word(graph, seed), size_value(graph, draw.count));
  const Value bits = split_mix(stream, reshape(iota(graph, {product(shape)}, 0), shape));
  const int digits = type == DType::Float64 ? 52 : 23;
  const Value whole = elementwise(Opcode::ShiftRight, {bits, word(graph, 64 - digits)});
  return (cast(whole, type == DType::Float64 ? type : DType::Float32) + 0.5) *
         std::ldexp(1, -digits);
}

Value between(Call& call, const Shape& shape, DType type) {
  const double low = call.real("low", 0);
  return uniform(call, shape, type) * (call.real("high", 1) - low) + low;
}

/// By Box and Muller's transform.
Value normal(Call& call, const Shape& shape, DType type) {
  const Value pairs = uniform(call, concatenated({2}, shape), type);
  const Value radius = unary(Opcode::Sqrt, unary(Opcode::Log, row_of(pairs, 0)) * -2);
  const Value angle = row_of(pairs, 1) * (2 * std::numbers::pi);
  return radius * unary(Opcode::Cos, angle) * call.real("scale", 1) + call.real("mean", 0);
}

using Distribution = Value (*)(Call& call, const Shape& shape, DType type);

Value draw(Call& call, Distribution distribution, const Shape& shape, DType usual_type) {
  const DType type = call.type("dtype", usual_type);
  check(is_float(type), "it makes reals, not {}", type);
  return cast(distribution(call, shape, type), type);
}

template <Distribution Kind>
Value of_shape(Call& call) {
  const auto shape = call.attribute<Ints>("shape");
  return draw(call, Kind, {shape.begin(), shape.end()}, DType::Float32);
}

template <Distribution Kind>
Value like_input(Call& call) {
  return draw(call, Kind, call.input(0)->shape, call.input(0)->type);
}

Value flip_coins(Call& call) {
  const Value chance = widened(call.input(0));
  return cast(less(uniform(call, chance->shape, chance->type), chance),
              call.type("dtype", call.input(0)->type));
}

/// Integers in the proportions of each row's softmax, as large as their sum allows. Sums of them
/// are exact, so a class with no chance takes up no room.
Value shares_of(Value scores) {
  Graph& graph = *scores->graph;
  const Value best = reduce(Opcode::Max, scores, {1});
  const Value lesser = or_zero(less(scores, best), unary(Opcode::Exp, scores - best));
  const Value odds = where(find_extremes(Opcode::Max, scores, {1}), scalar_like(scores, 1), lesser);
  const Value unit = power_of_two(graph, 62 - doublings_to(graph, scores->dim(1)));
  return settled(cast(odds * cast(unit, odds->type), DType::Int64));
}

/// For each point, how many of its row's rising bounds do not exceed it. The last one does.
Value binary_search(Value bounds, Value points) {
  Graph& graph = *bounds->graph;
  const Sym steps = doublings_to(graph, bounds->dim(1));
  const auto halve = [&](const Sym& step, const Values& passed) {
    const Value further = passed[0] + power_of_two(graph, steps - 1 - step);
    const Value bound = take_along(bounds, 1, kept_within(further - 1, bounds->dim(1)));
    return Trip{{where(at_most(bound, points), further, passed[0])}};
  };
  return count_through(graph, steps, {filled(graph, DType::Int64, points->shape, 0.0)}, halve)[0];
}

/// By inverting the cumulative distribution, in classes + samples · log(classes).
Value choose_by_search(Call& call, Value scores, int64_t samples) {
  call.graph().require(non_negative(scores->dim(1) - 1), "it needs at least one class");
  const Value bounds = scan(shares_of(settled(scores)), 1);
  const Value total = slice(bounds, 1, bounds->dim(1) - 1, 1);
  const Value chances = uniform(call, {scores->dim(0), samples}, DType::Float64);
  const Value points = cast(chances * cast(total, DType::Float64), DType::Int64);
  return binary_search(bounds, minimum(points, total - 1));
}

/// The largest score after Gumbel's noise is added falls on each class as often as softmax says.
/// It takes classes · samples, but no loop on the host.
Value choose_by_noise(Call& call, Value scores, int64_t samples) {
  const Shape shape{scores->dim(0), samples, scores->dim(1)};
  const Value noise = unary(Opcode::Log, -unary(Opcode::Log, uniform(call, shape, scores->type)));
  const Value best = first_true(find_extremes(Opcode::Max, unsqueeze(scores, 1) - noise, {2}), 2);
  return without_axes(best, {2});
}

Value choose_classes(Call& call) {
  constexpr int64_t kMostByNoise = 8;
  const Value scores = widened(call.input(0));
  check(scores->rank() == 2, "it needs a row of scores for each entry of a batch");
  const int64_t samples = call.integer("sample_size", 1);
  const auto choose = samples <= kMostByNoise ? choose_by_noise : choose_by_search;
  return cast(choose(call, scores, samples), call.type("dtype", DType::Int32));
}

Values drop_out(Call& call) {
  call.ignore("ratio");
  call.ignore("seed");
  const Value x = call.input(0);
  const Value given = call.optional_input(1);
  const Value trains = call.optional_input(2);
  if (!trains || uniform_value(trains) == 0 || (given && uniform_value(given) == 0))
    return {x, filled(call.graph(), call.opset() < 10 ? x->type : DType::Bool, x->shape, 1.0)};
  const Value chance = uniform(call, x->shape, x->type);
  const Value ratio = or_zero(reshape(trains, {}), given ? cast(reshape(given, {}), chance->type)
                                                         : scalar_like(chance, 0.5));
  const Value stays = at_most(ratio, chance);
  return {cast(or_zero(stays, widened(x) / (-ratio + 1)), x->type), stays};
}

}  // namespace

Operators random_operators() {
  return {
      {"Bernoulli", flip_coins},
      {"Dropout", drop_out},
      {"Multinomial", choose_classes},
      {"RandomNormal", of_shape<normal>},
      {"RandomNormalLike", like_input<normal>},
      {"RandomUniform", of_shape<between>},
      {"RandomUniformLike", like_input<between>},
  };
}

}  // namespace ingot::aot
