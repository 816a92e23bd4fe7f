#include <atomic>
#include <charconv>
#include <cmath>

#include "aot/onnx/reader.h"
#include "api/recording.h"
#include "capture_replay/builder/builds.h"
#include "capture_replay/deferred_weights.h"
#include "support/lazy_file.h"
#include "support/options.h"
#include "support/os.h"

using namespace ingot;       // NOLINT(google-build-using-namespace)
using namespace ingot::api;  // NOLINT(google-build-using-namespace)
namespace request = aot::request;

/// A value is its builder's serial number, and then its id.
struct ingot_builder : aot::Network {
  ingot_builder()
      : Network(nullptr, [this](const ir::Tensor& constant) {
          if (capture::is_on()) deferred_.write(constant);
        }) {}

  /// The ONNX reader's requests come here too, so a trace holds them as an app's calls.
  Ints submit(aot::Request asked) override {
    if (!capture::is_on()) return Network::submit(std::move(asked));
    Ints ids;
    record(
        capture::function_for(asked),
        [&](Call& call) { describe(asked, ids_for(asked), deferred_, call.extends(this)); },
        [&] { ids = Network::submit(std::move(asked)); });
    return ids;
  }

  [[nodiscard]] ir::Engine build_engine(const aot::BuildOptions& options) const {
    if (capture::is_on()) deferred_.write_all([&](ir::DType type) { return options.reads(type); });
    return build(options);
  }

  [[nodiscard]] ingot_value name(aot::Id id) const { return serial_ << kIdBits | id; }

  /// Negative if another builder made it.
  [[nodiscard]] aot::Id find(ingot_value value) const {
    if (value == 0) return 0;
    return value >> kIdBits == serial_ ? aot::Id{static_cast<uint32_t>(value)} : -1;
  }
  [[nodiscard]] Ints find(std::span<const ingot_value> values) const {
    return transformed(values, [&](ingot_value value) { return find(value); });
  }

 private:
  static constexpr int kIdBits = 32;
  static inline std::atomic<uint32_t> count = 0;

  uint64_t serial_ = ++count;
  mutable capture::DeferredWeights deferred_;
};

namespace {

template <class T>
std::span<const T> items_of(const ingot_attribute& attribute, size_t count) {
  return required(static_cast<const T*>(attribute.data), count, "attribute's data");
}

template <class List>
List list_of(const ingot_attribute& attribute) {
  const std::span items = items_of<typename List::value_type>(attribute, attribute.count);
  return {items.begin(), items.end()};
}

std::string or_empty(const char* string) { return string != nullptr ? string : ""; }

aot::ValueType type_of(const ingot_value_type& given) {
  aot::ValueType type{given.element, {}, given.is_sequence != 0, given.is_optional != 0};
  if (given.has_rank == 0) return type;
  std::vector<aot::Dimension>& shape = type.shape.emplace();
  for (const int64_t size : required(given.shape, given.rank, "shape"))
    shape.push_back({size, given.labels != nullptr ? or_empty(given.labels[shape.size()]) : ""});
  return type;
}

aot::Attribute value_of(const ingot_attribute& attribute) {
  switch (attribute.kind) {
    case INGOT_ATTRIBUTE_REAL: return items_of<double>(attribute, 1)[0];
    case INGOT_ATTRIBUTE_INTEGER: return items_of<int64_t>(attribute, 1)[0];
    case INGOT_ATTRIBUTE_STRING: return list_of<std::string>(attribute);
    case INGOT_ATTRIBUTE_TENSOR: return copy_of(items_of<ingot_tensor>(attribute, 1)[0]);
    case INGOT_ATTRIBUTE_REALS: return list_of<aot::Reals>(attribute);
    case INGOT_ATTRIBUTE_INTEGERS: return list_of<Ints>(attribute);
    case INGOT_ATTRIBUTE_TYPE: return type_of(items_of<ingot_value_type>(attribute, 1)[0]);
    default: fail(Fault::Argument, "the attribute '{}' is of an unknown kind", attribute.name);
  }
}

request::Layer request_for(const ingot_layer& given, size_t output_count,
                           const ingot_builder& builder) {
  constexpr int64_t kDefaultOpset = 25;
  check(output_count > 0, "a layer has at least one output");
  request::Layer asked{{.op = required(given.op, "operator"),
                        .inputs = {},
                        .name = or_empty(given.name),
                        .domain = or_empty(given.domain),
                        .opset = given.opset != 0 ? given.opset : kDefaultOpset,
                        .output_count = static_cast<int64_t>(output_count)},
                       builder.find(required(given.inputs, given.input_count, "list of inputs"))};
  for (const ingot_attribute& attribute :
       required(given.attributes, given.attribute_count, "list of attributes")) {
    const std::string name = required(attribute.name, "attribute's name");
    check(!asked.layer.attributes.contains(name) && !asked.graphs.contains(name),
          "the attribute '{}' is given twice", name);
    if (attribute.kind == INGOT_ATTRIBUTE_GRAPH) {
      asked.graphs[name] = builder.find(items_of<ingot_graph>(attribute, 1)[0]);
    } else {
      asked.layer.attributes[name] = value_of(attribute);
    }
  }
  return asked;
}

/// Submits what `convert` makes of a call's arguments, and puts the values that come in `results`.
ingot_status ask(std::string_view function, ingot_builder* builder, std::span<ingot_value> results,
                 const std::function<aot::Request()>& convert) {
  return guard([&] {
    aot::Request asked;
    record_if_malformed(function, [&] {
      required(builder, "builder");
      required(results.data(), results.size(), "place for the result");
      asked = convert();
    });
    std::ranges::transform(builder->submit(std::move(asked)), results.begin(),
                           [&](aot::Id id) { return builder->name(id); });
  });
}

struct ModelFile {
  SharedBytes bytes;
  std::string name;
  std::string folder;
  aot::onnx::ReadOptions options;
};

aot::onnx::ReadOptions reading_options(const OptionList& list) {
  return {list.shapes(), list.all("plugin"), list.flag("load_weights", true),
          list.all("keep_input"), list.all("initializer")};
}

void make_builder(ingot_builder** builder) {
  record_making("ingot_builder_create", builder, nullptr, [] { return ingot_builder(); });
}

/// A trace needs the model itself only if no call of the reader's shows what is wrong with it.
ingot_status read_model(std::string_view function, const std::function<ModelFile()>& open,
                        const char* path, const ingot_option* options, ingot_builder** builder) {
  std::optional<ModelFile> file;
  return guard(
      function, [&](Call& call) { (path != nullptr ? call.reads(path) : call).add(options); },
      [&] {
        required(builder, "place for the result") = nullptr;
        file = open();
        ingot_builder* made = nullptr;
        make_builder(&made);
        std::unique_ptr<ingot_builder, void (*)(ingot_builder*)> owner(made, ingot_builder_destroy);
        aot::onnx::read(file->bytes, file->name, file->folder, file->options, *made);
        *builder = owner.release();
      },
      [&](Call& call) {
        if (file && !call.has_succeeded() && !call.holds_failure() && call.has_weights())
          call.add("path", file->name).add("file", call.blob(file->bytes));
      });
}

aot::Precision precision_of(const OptionList& options) {
  const std::string name = options.string("precision").value_or("model");
  const ir::Names kept = options.all("keep_fp32");
  if (name == "fp16") return {ir::DType::Float16, kept};
  if (name == "bf16") return {ir::DType::BFloat16, kept};
  check(name == "model", "the precision is model, fp16 or bf16, not '{}'", name);
  check(kept.empty() || options.string("quantize") || options.flag("observe_activations", false),
        "keeping nodes in float32 needs a precision of fp16 or bf16 for the rest, or quantizing");
  return {ir::DType::Float32, kept};
}

std::optional<ir::DType> codes_of(const OptionList& options) {
  const std::optional<std::string> name = options.string("quantize");
  check(options.all("activation").empty() || name == "int8" || name == "fp8",
        "the range of an activation is for quantizing to int8 or fp8");
  if (!name) return std::nullopt;
  if (name == "fp8") return ir::DType::Float8E4M3FN;
  if (name == "nvfp4") return ir::DType::Float4E2M1;
  check(name == "int8" || name == "int4",
        "weights are quantized to int8, int4, fp8 or nvfp4, not '{}'", *name);
  return name == "int8" ? ir::DType::Int8 : ir::DType::Int4;
}

aot::ActivationRanges activation_ranges(const OptionList& options) {
  aot::ActivationRanges ranges;
  for (const std::string& rule : options.all("activation")) {
    const size_t equals = std::min(rule.rfind('='), rule.size());
    const auto bounds = transformed(
        split(rule.substr(std::min(equals + 1, rule.size())), ':'), [](const std::string& digits) {
          float value = NAN;
          const char* end = digits.data() + digits.size();
          return std::from_chars(digits.data(), end, value).ptr == end ? value : NAN;
        });
    check(bounds.size() == 2 && bounds[0] <= bounds[1] && std::isfinite(bounds[1] - bounds[0]),
          "the activation '{}' must have the form NAME=LEAST:MOST", rule);
    ranges[rule.substr(0, equals)] = {bounds[0], bounds[1]};
  }
  return ranges;
}

aot::PortTypes port_types(const OptionList& options, const std::string& key) {
  return transformed(options.all(key), [&](const std::string& rule) {
    const size_t equals = rule.rfind('=');
    for (ingot_type type = 1; type <= UINT8_MAX && equals != std::string::npos; ++type) {
      const char* name = ingot_type_name(type);
      if (name != nullptr && name == rule.substr(equals + 1))
        return std::pair(rule.substr(0, equals), ir::dtype_from_code(type));
    }
    fail(Fault::Argument, "the option '{}' must have the form NAME=float16, not '{}'", key, rule);
  });
}

/// NAME=LEAST:USUAL:MOST for each input, with commas between them. One shape stands for all three.
ir::Profile parse_profile(const std::string& given) {
  constexpr std::string_view kComplaint =
      "the profile '{}' must have the form NAME=1x1:1x128:8x512,NAME=..., with the least, the "
      "usual and the most";
  ir::Profile profile;
  for (const std::string& entry : split(given, ',')) {
    const size_t equals = entry.rfind('=');
    check(equals != std::string::npos, kComplaint, given);
    std::vector<Ints> shapes =
        transformed(split(entry.substr(equals + 1), ':'), [&](const std::string& shape) {
          if (const std::optional<Ints> parsed = parse_shape(shape)) return *parsed;
          fail(Fault::Argument, kComplaint, given);
        });
    if (shapes.size() == 1) shapes = {shapes[0], shapes[0], shapes[0]};
    check(shapes.size() == 3, kComplaint, given);
    check(profile.emplace(entry.substr(0, equals), ir::ShapeRange{shapes[0], shapes[1], shapes[2]})
              .second,
          kComplaint, given);
  }
  return profile;
}

}  // namespace

ingot_status ingot_builder_create(ingot_builder** builder) {
  return guard([&] { make_builder(builder); });
}

ingot_status ingot_builder_from_onnx(const char* path, const ingot_option* options,
                                     ingot_builder** builder) {
  std::optional<LazyFile> file;
  const auto open = [&]() -> ModelFile {
    const OptionList list(options,
                          {"initializer", "keep_input", "load_weights", "plugin", "shape"});
    const std::string name = required(path, "path");
    return {file.emplace(name).contents(), name, os::parent_folder(name), reading_options(list)};
  };
  return read_model(__func__, open, path, options, builder);
}

ingot_status ingot_builder_from_onnx_memory(const void* data, size_t size,
                                            const ingot_option* options, ingot_builder** builder) {
  const auto open = [&]() -> ModelFile {
    const OptionList list(options, {"data_folder", "initializer", "keep_input", "plugin", "shape"});
    return {copy_of(data, size), "in memory", list.string("data_folder").value_or(""),
            reading_options(list)};
  };
  return read_model(__func__, open, nullptr, options, builder);
}

ingot_status ingot_builder_add_input(ingot_builder* builder, const ingot_port* port,
                                     const char* const* labels, ingot_value* value) {
  return ask(__func__, builder, {value, 1}, [&] {
    const auto& [name, type, rank, shape] = required(port, "port");
    ir::dtype_from_code(type);
    return request::Input{required(name, "name"), type_of({type, 0, 0, 1, rank, shape, labels})};
  });
}

ingot_status ingot_builder_add_input_of_type(ingot_builder* builder, const char* name,
                                             const ingot_value_type* type, ingot_value* value) {
  return ask(__func__, builder, {value, 1}, [&] {
    return request::Input{required(name, "name"), type_of(required(type, "type"))};
  });
}

ingot_status ingot_builder_add_constant(ingot_builder* builder, const char* name,
                                        const ingot_tensor* tensor, ingot_value* value) {
  return ask(__func__, builder, {value, 1}, [&] {
    return request::Constant{required(name, "name"), copy_of(required(tensor, "tensor"))};
  });
}

ingot_status ingot_builder_add_placeholder(ingot_builder* builder, const ingot_port* port,
                                           ingot_value* value) {
  return ask(__func__, builder, {value, 1}, [&] {
    const ingot_port& given = required(port, "port");
    const std::span shape = required(given.shape, given.rank, "shape");
    return request::Placeholder{required(given.name, "name"),
                                ir::dtype_from_code(given.type),
                                {shape.begin(), shape.end()}};
  });
}

ingot_status ingot_builder_add_plugin(ingot_builder* builder, const char* source) {
  return ask(__func__, builder, {}, [&] { return request::Plugin{required(source, "source")}; });
}

ingot_status ingot_builder_add_layer(ingot_builder* builder, const ingot_layer* layer,
                                     ingot_value* outputs, size_t output_count) {
  return ask(__func__, builder, {outputs, output_count},
             [&] { return request_for(required(layer, "layer"), output_count, *builder); });
}

ingot_status ingot_builder_begin_graph(ingot_builder* builder, ingot_value* inputs,
                                       size_t input_count) {
  return ask(__func__, builder, {inputs, input_count},
             [&] { return request::BeginGraph{static_cast<int64_t>(input_count)}; });
}

ingot_status ingot_builder_end_graph(ingot_builder* builder, const ingot_value* outputs,
                                     size_t output_count, ingot_graph* graph) {
  return ask(__func__, builder, {graph, 1}, [&] {
    return request::EndGraph{builder->find(required(outputs, output_count, "list of outputs"))};
  });
}

ingot_status ingot_builder_mark_output(ingot_builder* builder, const char* name,
                                       ingot_value value) {
  return ask(__func__, builder, {},
             [&] { return request::Output{required(name, "name"), builder->find(value)}; });
}

ingot_status ingot_builder_set_metadata(ingot_builder* builder, const char* key,
                                        const char* value) {
  return ask(__func__, builder, {},
             [&] { return request::Metadata{required(key, "key"), required(value, "value")}; });
}

ingot_status ingot_builder_build(const ingot_builder* builder, const ingot_option* options,
                                 ingot_engine** engine) {
  return create(
      __func__, engine, [&](Call& call) { call.uses(builder).add(options); },
      [&] {
        const OptionList list(
            options,
            {"activation", "alias", "input_frame", "input_type", "keep_fp32", "observe_activations",
             "output_frame", "output_type", "precision", "profile", "quantize", "strip_weights"});
        return required(builder, "builder")
            .build_engine({list.flag("strip_weights", false), list.all("alias"), precision_of(list),
                           transformed(list.all("profile"), parse_profile),
                           port_types(list, "input_type"), port_types(list, "output_type"),
                           codes_of(list), list.all("input_frame"), list.all("output_frame"),
                           activation_ranges(list), list.flag("observe_activations", false)});
      },
      [&](Call& call) { call.add("structure", (*engine)->engine->structure()); });
}

void ingot_builder_destroy(ingot_builder* builder) { destroy(__func__, builder); }
