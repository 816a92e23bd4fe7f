#include "aot/passes/quantize_activations.h"

#include <bit>

#include "aot/passes/quantize.h"
#include "ir/engine/weights.h"
#include "ir/passes/views.h"
#include "ir/vocabulary/conversions.h"
#include "ir/vocabulary/idioms.h"

namespace ingot::aot {
namespace {

using namespace ir;  // NOLINT(google-build-using-namespace)

struct Operand {
  std::string name;
  Value source;
  Values products{};
};

/// What a product reads, before any views. The kernel that makes that can round it too.
Value source_of_operand(Value product) {
  Value x = product->inputs[0];
  if (product->is<Conv>() && x->is<Pad>() && is_view(x)) x = x->inputs[0];
  while (x->is<Reshape, Broadcast, Transpose>()) x = x->inputs[0];
  return x;
}

/// Tensor cores do nothing for a depthwise convolution, and a loop's values cannot be observed.
bool gains_from_codes(Value product) {
  const bool is_depthwise =
      product->is<Conv>() && product->as<Conv>()->groups > 1 && product->inputs[1]->dim(1) == 1;
  return product->is<Conv, MatMul>() && !is_depthwise && !product->scope &&
         !product->origins.empty();
}

/// The one of `products` that `x` is the result of, after a bias or the like. Null if there is
/// none.
Value convolution_behind(Value x, const Values& products, const NodeMap<Values>& users) {
  while (x->is<Elementwise>() && users[x].size() == 1) x = x->inputs[0];
  return x->is<Conv>() && users[x].size() == 1 && contains(products, x) ? x : Value();
}

/// Where the results of two convolutions are added, that of the first waits in memory.
std::optional<Operand> waiting_addend(Value x, const Values& products,
                                      const NodeMap<Values>& users) {
  if (!x->is(Opcode::Add)) return std::nullopt;
  const Value left = convolution_behind(x->inputs[0], products, users);
  const Value right = convolution_behind(x->inputs[1], products, users);
  if (!left || !right) return std::nullopt;
  const bool is_left = left->id < right->id;
  return Operand{"the result of " + (is_left ? left : right)->origins.back(),
                 x->inputs[is_left ? 0 : 1]};
}

std::vector<Operand> find_activations(const Graph& graph, const Names& kept) {
  Values products = products_to_quantize(graph, kept);
  std::erase_if(products, std::not_fn(gains_from_codes));
  std::map<int, Operand> by_id;
  for (const Value product : products) {
    const Value source = source_of_operand(product);
    Operand& operand = by_id.try_emplace(source->id, Operand{"", source}).first->second;
    operand.name += (operand.products.empty() ? "" : " + ") + product->origins.back();
    operand.products.push_back(product);
  }
  const NodeMap<Values> users = find_users(graph);
  for (const Value node : graph.live_nodes()) {
    if (const auto addend = waiting_addend(node, products, users))
      by_id.emplace(addend->source->id, *addend);
  }
  std::map<std::string, int> namesakes;
  return transformed(by_id, [&](const auto& entry) {
    Operand found = entry.second;
    if (const int count = ++namesakes[found.name]; count > 1)
      found.name += fmt::format("#{}", count);
    return found;
  });
}

/// Codes have no zero point, so padding stays a view.
struct Codes {
  Value bytes;
  double scale = 1;

  static Codes of(Value x, DType type, std::pair<double, double> range) {
    const auto [least, most] = range;
    if (type == DType::Int8 && least >= 0) type = DType::UInt8;
    const double largest = is_code(type) ? kLargestFloat8 : integers_in(type).second;
    const double scale = std::max({-least, most, 0x1p-100}) / largest;
    const Value steps = cast(x, DType::Float32) * (1 / scale);
    if (is_code(type)) return {converted(steps, type), scale};
    return {nearest_byte(clamp(steps, type == DType::UInt8 ? 0 : -largest, largest), type), scale};
  }

  /// In the form from which the JIT takes a product's codes.
  [[nodiscard]] Value for_product() const { return converted(bytes, DType::Float32) * scale; }

  [[nodiscard]] Value for_arithmetic() const {
    if (is_code(bytes->type)) return for_product();
    const Value origin = filled(*bytes->graph, DType::Int32, {},
                                int64_t{std::bit_cast<int32_t>(float{kIntegerOrigin})});
    return (bitcast(cast(bytes, DType::Int32) + origin, DType::Float32) - kIntegerOrigin) * scale;
  }
};

/// The additions by which a residual block skips its convolutions, if nothing else reads what they
/// take. They then read the codes too, and no more than a byte is stored for each element.
Values shortcuts_of(const Operand& activation, const NodeMap<Values>& users) {
  const auto is_convolution = [&](Value x) {
    return x && x->is<Conv>() && contains(activation.products, x);
  };
  Values others = users[activation.source];
  std::erase_if(others, [&](Value x) {
    return is_convolution(x) ||
           (x && x->is<Pad>() && std::ranges::all_of(users[x], is_convolution));
  });
  const bool only_add =
      std::ranges::all_of(others, [](Value x) { return x && x->is(Opcode::Add); });
  return only_add ? others : Values();
}

}  // namespace

void observe_activations(Graph& graph, const Names& kept) {
  for (const Operand& activation : find_activations(graph, kept)) {
    graph.set_origins(activation.source->origins);
    const Value x = activation.source;
    const auto extreme = [&](Opcode combiner) {
      return flattened(reduce(combiner, cast(x, DType::Float32), count_up(0, x->rank())));
    };
    graph.add_output("range " + activation.name,
                     concat({extreme(Opcode::Min), extreme(Opcode::Max)}, 0));
  }
}

std::set<std::string> quantize_activations(Graph& graph, const ActivationRanges& ranges,
                                           DType codes, const Names& kept) {
  const std::vector<Operand> activations = find_activations(graph, kept);
  const NodeMap<Values> users = find_users(graph);
  NodeMap<const Operand*> rounds(graph);
  NodeMap<Values> reads_rounded(graph);
  std::set<std::string> layers;
  for (const auto& entry : ranges) {
    const auto found = std::ranges::find(activations, entry.first, &Operand::name);
    check(found != activations.end(),
          "there is no activation '{}': a build with observe_activations lists them", entry.first);
    rounds[found->source] = &*found;
    for (const Value reader : concatenated(found->products, shortcuts_of(*found, users)))
      reads_rounded[reader].push_back(found->source);
    for (const Value product : found->products) layers.insert(product->origins.back());
  }

  NodeMap<Codes> rounded(graph);
  graph = rewrite(graph, [&](Value old, Rewriter& rewriter) {
    const std::function<Value(Value)> viewed = [&](Value x) {
      const bool adds = old->is(Opcode::Add);
      if (contains(reads_rounded[old], x))
        return cast(adds ? rounded[x].for_arithmetic() : rounded[x].for_product(), x->type);
      if (adds || !is_view(x)) return rewriter(x);
      return rewriter.graph().add({x->op, x->type, x->shape, transformed(x->inputs, viewed)});
    };
    const Value now = reads_rounded[old].empty()
                          ? rewriter.copy(old)
                          : rewriter.graph().add(
                                {old->op, old->type, old->shape, transformed(old->inputs, viewed)});
    if (rounds[old] != nullptr) rounded[old] = Codes::of(now, codes, ranges.at(rounds[old]->name));
    return now;
  });
  return layers;
}

}  // namespace ingot::aot
