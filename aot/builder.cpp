#include "aot/builder.h"

#include <utility>

#include "aot/branching.h"
#include "aot/call.h"
#include "aot/operators.h"
#include "aot/passes/frames.h"
#include "aot/passes/grow_in_place.h"
#include "aot/passes/phases.h"
#include "aot/passes/quantize.h"
#include "aot/passes/receptive_field.h"
#include "ir/passes/raise.h"
#include "ir/passes/rewrite.h"
#include "support/lazy_file.h"
#include "support/progress.h"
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
  to.quantized = from.quantized;
  to.frames = from.frames;
  to.narrowed = from.narrowed;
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

/// The passes that trade digits for speed.
void reduce_precision(Engine& engine, const BuildOptions& options) {
  const Names& kept = options.precision.kept;
  if (options.observes_activations) observe_activations(engine.graph, kept);
  std::set<std::string> calibrated;
  if (options.codes && !options.activations.empty())
    calibrated = quantize_activations(engine.graph, options.activations, *options.codes, kept);
  lower_precision(engine, options.precision, calibrated);
  if (options.codes && (options.activations.empty() || !calibrated.empty()))
    quantize_weights(engine, *options.codes, kept, calibrated);
}

/// Whoever feeds an engine must know these, of which its graph keeps only the effect.
void note_pictures(Engine& engine, const std::optional<ReceptiveField>& field,
                   const BuildOptions& options) {
  for (const Frame& frame : engine.frames) {
    const std::string key = (frame.is_output ? "output_frame " : "input_frame ") + frame.port;
    for (const std::string& rule : frame.is_output ? options.output_frames : options.input_frames) {
      if (rule.starts_with(frame.port + "="))
        engine.metadata[key] = rule.substr(frame.port.size() + 1);
    }
  }
  if (field)
    engine.metadata["receptive_field"] =
        fmt::format("radius={},period={}", field->radius, field->period);
}

}  // namespace

bool BuildOptions::reads(DType type) const {
  const bool is_rounded = codes || (type == DType::Float32 && is_16_bit_float(precision.type));
  return !strip_weights || !is_float(type) || is_rounded;
}

/// The body of a loop is added several times, and brings the very same tensors each time.
std::string Builder::name_constant(const std::string& wanted, const Tensor& tensor) {
  for (std::string name = wanted;; name = fmt::format("{}#{}", wanted, ++namesakes_[wanted] + 1)) {
    const Tensor& named = constants_.try_emplace(name, tensor).first->second;
    if (named.data.owner == tensor.data.owner) return name;
  }
}

Value Builder::add_weight(const std::string& name, const Tensor& tensor) {
  const Value value = graph().add({Weight{std::ssize(engine_.weights)},
                                   tensor.type,
                                   {tensor.shape.begin(), tensor.shape.end()},
                                   {}});
  engine_.weights.push_back(tensor);
  engine_.weight_names.push_back(name);
  return value;
}

Value Builder::add_placeholder(const std::string& name, DType type, const Ints& shape) {
  check(element_count(shape) > 0, "the placeholder '{}' has no elements", name);
  check(!constants_.contains(name), "two constants are named '{}'", name);
  const Value value = add_weight(name, {type, shape, {}});
  constants_[name] = engine_.weights.back();
  return value;
}

void Builder::will_read(const Tensor& constant) const {
  fetch(constant.data);
  if (listener_) listener_(constant);
}

WeightReader Builder::weight_reader() {
  return [this](int64_t index) -> const Tensor& {
    const std::string& name = engine_.weight_names[index];
    check(engine_.weights[index].has_data(),
          "the placeholder '{}' decides a shape, so it must be a constant or an input", name);
    baked_.insert(name);
    will_read(engine_.weights[index]);
    return engine_.weights[index];
  };
}

bool Builder::bake_if_zero(Value x) {
  const auto* weight = x->as<Weight>();
  if (weight == nullptr) return false;
  const Tensor& tensor = engine_.weights[weight->index];
  will_read(tensor);
  const auto is_zero = [](std::byte byte) { return byte == std::byte{}; };
  if (!tensor.has_data() || !std::ranges::all_of(tensor.data.bytes, is_zero)) return false;
  baked_.insert(engine_.weight_names[weight->index]);
  return true;
}

void Builder::add_plugin(const std::string& source) {
  const Plugin plugin(source);
  check(plugins_.emplace(plugin.name(), plugin).second, "two plugins are named '{}'",
        plugin.name());
}

const Plugin* Builder::plugin_for(const Layer& layer) const {
  const auto found = plugins_.find(layer.domain.empty() ? layer.op : layer.domain + "." + layer.op);
  return found == plugins_.end() ? nullptr : &found->second;
}

Value Builder::add_constant(const std::string& wanted, const Tensor& tensor) {
  check(tensor.has_data(), "the constant '{}', {} [{}], needs {} bytes but has {}", wanted,
        tensor.type, join(tensor.shape), tensor.byte_size(), tensor.data.bytes.size());
  const std::string name = name_constant(wanted, tensor);
  const Shape shape(tensor.shape.begin(), tensor.shape.end());
  const bool is_short =
      element_count(tensor.shape) <= (is_float(tensor.type) ? 1 : kLargestLiteral);
  if (is_short || tensor.type == DType::Bool) will_read(tensor);
  if (is_short) {
    baked_.insert(name);
    return literal(graph(), tensor.type, shape, transformed(tensor.values(), to_element));
  }
  // Exporters fold the parts of a mask that hide nothing, and a kernel should not have to read
  // them.
  const Bytes bytes = tensor.data.bytes;
  if (tensor.type == DType::Bool &&
      std::ranges::adjacent_find(bytes, std::not_equal_to()) == bytes.end()) {
    baked_.insert(name);
    return filled(graph(), tensor.type, shape, read_scalar(bytes.data(), tensor.type));
  }
  return add_weight(name, tensor);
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
      const Plugin* plugin = plugin_for(layer);
      return call.finish(plugin != nullptr ? plugin->lower(call) : lower(call));
    });
    return_to_outer();
    return outputs;
  } catch (...) {
    graph().undo(mark);
    return_to_outer();
    throw;
  }
}

std::string Builder::name_for(const Layer& layer) const {
  return layer.name.empty() ? fmt::format("{}_{}", layer.op, layer_count_) : layer.name;
}

Values Builder::add_layer(const Layer& layer) {
  // A loop's body is added several times, and all the more within other loops.
  constexpr int64_t kMostLayers = 8'000'000;
  if (layer_count_ == kMostLayers) fail(Fault::Unsupported, "the model is too large: split it up");
  const std::string name = name_for(layer);
  const std::string subject = fmt::format("{} '{}'", layer.op, name);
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

void Builder::list_other_constants(Engine& built) const {
  const std::set<std::string> live(built.weight_names.begin(), built.weight_names.end());
  for (const auto& [name, tensor] : constants_) {
    if (baked_.contains(name)) {
      built.baked[name] = {tensor.type, digest_of(tensor.data.bytes).low};
    } else if (!live.contains(name) && !built.quantized.contains(name)) {
      built.unused.push_back(name);
    }
  }
}

Engine Builder::build(const BuildOptions& options) const {
  const Stage stage("build");
  check(!engine_.graph.outputs().empty(), "the network has no outputs: mark at least one");
  Engine optimized{raise_attention_structure(raise_operations(engine_.graph)),
                   engine_.weights,
                   engine_.weight_names,
                   {},
                   {}};
  for (Tensor& weight : optimized.weights) {
    weight.data = options.reads(weight.type) ? fetch(weight.data) : SharedBytes();
  }
  if (std::ranges::any_of(optimized.graph.live_nodes(), [](Value x) { return x->is<Fft>(); }))
    optimized.graph = widen_phases(optimized.graph);
  const std::optional<ReceptiveField> field = receptive_field(optimized.graph);
  reduce_precision(optimized, options);
  if (!options.input_types.empty() || !options.output_types.empty())
    optimized.graph = convert_ports(optimized.graph, options.input_types, options.output_types);
  convert_frames(optimized, options.input_frames, options.output_frames);
  Engine result = with_live_weights(optimized);
  result.metadata = engine_.metadata;
  note_pictures(result, field, options);
  for (size_t i = 0; options.strip_weights && i < result.weights.size(); ++i) {
    // Other integer weights may be indices and masks, for which random values would not do.
    if (is_float(result.weights[i].type) || result.is_part(result.weight_names[i]))
      result.weights[i].data = {};
  }
  for (const std::string& rule : options.aliases) add_aliases(rule, result);
  grow_in_place(result);
  verify(result.graph, result.aliases);
  result.verify_frames();
  result.profiles = options.profiles;
  for (const Profile& profile : result.profiles) verify(result.graph, profile);
  list_other_constants(result);
  return result;
}

}  // namespace ingot::aot
