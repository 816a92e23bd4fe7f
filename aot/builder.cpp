#include "aot/builder.h"

#include <utility>

#include "aot/branching.h"
#include "aot/call.h"
#include "aot/operators.h"
#include "aot/passes/optimize.h"
#include "ir/rewrite.h"
#include "support/wildcard.h"

namespace ingot::aot {
namespace {

/// Renumbers the weights that are still read, and drops the rest.
Engine with_live_weights(const Engine& from) {
  Engine to;
  to.graph = rewrite(from.graph, [&](Value old, Rewriter& rewriter) -> Value {
    const auto* weight = old->as<Weight>();
    if (weight == nullptr) return {};
    to.weights.push_back(from.weights[weight->index]);
    to.weight_names.push_back(from.weight_names[weight->index]);
    return rewriter.graph().add({Weight{std::ssize(to.weights) - 1}, old->type, old->shape, {}});
  });
  return to;
}

void add_aliases(const std::string& rule, Engine& engine) {
  const size_t equals = rule.find('=');
  check(equals != std::string::npos, "the alias '{}' must have the form OUTPUT=INPUT", rule);
  const std::string output = rule.substr(0, equals);
  const std::string input = rule.substr(equals + 1);
  const size_t star = output.find('*');
  if (star == std::string::npos) {
    engine.aliases[output] = input;
    return;
  }
  check(std::ranges::count(output, '*') == 1 && std::ranges::count(input, '*') == 1,
        "the alias '{}' needs a * on both sides, and only one", rule);
  bool matched = false;
  for (const std::string& name : engine.graph.output_names()) {
    if (!matches_wildcard(output, name)) continue;
    const std::string middle = name.substr(star, name.size() + 1 - output.size());
    engine.aliases[name] = std::string(input).replace(input.find('*'), 1, middle);
    matched = true;
  }
  check(matched, "the alias '{}' matches none of the outputs: {}", rule,
        join(engine.graph.output_names()));
}

}  // namespace

Value Builder::add_constant(const std::string& name, const Tensor& tensor) {
  check(tensor.has_data(), "the constant '{}', {} [{}], needs {} bytes but has {}", name,
        tensor.type, join(tensor.shape), tensor.byte_size(), tensor.data.bytes.size());
  const Shape shape(tensor.shape.begin(), tensor.shape.end());
  if (element_count(tensor.shape) <= (is_float(tensor.type) ? 1 : kLargestLiteral)) {
    return literal(graph(), tensor.type, shape, transformed(tensor.values(), to_element));
  }
  // Exporters fold the parts of a mask that hide nothing, and a kernel should not have to read
  // them.
  const Bytes bytes = tensor.data.bytes;
  if (tensor.type == DType::Bool &&
      std::ranges::adjacent_find(bytes, std::not_equal_to()) == bytes.end()) {
    return filled(graph(), tensor.type, shape, read_scalar(bytes.data(), tensor.type));
  }
  const Value value = graph().add({Weight{std::ssize(engine_.weights)}, tensor.type, shape, {}});
  engine_.weights.push_back(tensor);
  engine_.weight_names.push_back(name);
  return value;
}

Values Builder::lower_within(const Layer& layer, const std::string& name,
                             const std::string& subject) {
  const Graph::Mark mark = graph().mark();
  const auto outer = std::exchange(outer_, {{name}, subject});
  const auto return_to_outer = [&] {
    outer_ = outer;
    graph().set_origins(outer.first, outer.second);
  };
  graph().set_origins({name}, subject);
  try {
    Values outputs = for_each_alternative(graph(), layer.inputs, [&](const Values& inputs) {
      Call call(*this, layer, inputs, name);
      return call.finish(lower(call));
    });
    return_to_outer();
    return outputs;
  } catch (...) {
    graph().undo(mark);
    return_to_outer();
    throw;
  }
}

Values Builder::add_layer(const Layer& layer) {
  // A loop's body is added several times, and all the more within other loops.
  constexpr int64_t kMostLayers = 8'000'000;
  if (layer_count_ == kMostLayers) fail(Fault::Unsupported, "the model is too large: split it up");
  const std::string name = layer.name.empty() ? text("{}_{}", layer.op, layer_count_) : layer.name;
  const std::string subject = text("{} '{}'", layer.op, name);
  try {
    Values outputs = lower_within(layer, name, subject);
    ++layer_count_;
    return outputs;
  } catch (const Error& error) {
    Values given = layer.inputs;
    std::erase(given, Value());
    if (error.fault() != Fault::Argument || given.empty()) {
      fail(error.fault(), "{}: {}", subject, error.what());
    }
    fail(error.fault(), "{}: {} (its inputs are {})", subject, error.what(), join(given));
  }
}

void Builder::set_metadata(const std::string& key, const std::string& value) {
  engine_.metadata[key] = value;
}

Engine Builder::build(const BuildOptions& options) const {
  check(!engine_.graph.outputs().empty(), "the network has no outputs: mark at least one");
  Engine optimized{optimize(engine_.graph), engine_.weights, engine_.weight_names, {}, {}};
  lower_precision(optimized, options.precision);
  Engine result = with_live_weights(optimized);
  result.metadata = engine_.metadata;
  for (Tensor& weight : result.weights) {
    // Integer weights are indices and masks, for which random values would not do.
    if (options.strip_weights && is_float(weight.type)) weight.data = {};
  }
  for (const std::string& rule : options.aliases) add_aliases(rule, result);
  verify(result.graph, result.aliases);
  return result;
}

}  // namespace ingot::aot
