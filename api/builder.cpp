#include "aot/builder.h"

#include <atomic>

#include "aot/onnx/reader.h"
#include "api/boundary.h"
#include "api/options.h"

using namespace ingot;       // NOLINT(google-build-using-namespace)
using namespace ingot::api;  // NOLINT(google-build-using-namespace)

/// A value is its builder's serial number, and then its place here.
struct ingot_builder {
  std::unique_ptr<aot::Builder> builder;
  ir::Values values{};
  uint64_t serial = next_serial();

  static constexpr int kPlaceBits = 32;

  static uint64_t next_serial() {
    static std::atomic<uint32_t> count = 0;
    return ++count;
  }

  ingot_value name(ir::Value value) {
    values.push_back(value);
    return serial << kPlaceBits | (values.size() - 1);
  }

  [[nodiscard]] ir::Value find(ingot_value id) const {
    if (id == 0) return {};
    const auto place = static_cast<uint32_t>(id);
    check(id >> kPlaceBits == serial && place < values.size(),
          "a value was not made by this builder");
    return values[place];
  }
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

aot::Attribute value_of(const ingot_attribute& attribute) {
  switch (attribute.kind) {
    case INGOT_ATTRIBUTE_REAL: return items_of<double>(attribute, 1)[0];
    case INGOT_ATTRIBUTE_INTEGER: return items_of<int64_t>(attribute, 1)[0];
    case INGOT_ATTRIBUTE_STRING: return list_of<std::string>(attribute);
    case INGOT_ATTRIBUTE_TENSOR: return copy_of(items_of<ingot_tensor>(attribute, 1)[0]);
    case INGOT_ATTRIBUTE_REALS: return list_of<aot::Reals>(attribute);
    case INGOT_ATTRIBUTE_INTEGERS: return list_of<Ints>(attribute);
    default: fail(Fault::Argument, "the attribute '{}' is of an unknown kind", attribute.name);
  }
}

aot::Precision precision_of(const OptionList& options) {
  const std::string name = options.string("precision").value_or("model");
  const ir::Names kept = options.all("keep_fp32");
  if (name == "fp16") return {ir::DType::Float16, kept};
  if (name == "bf16") return {ir::DType::BFloat16, kept};
  check(name == "model", "the precision is model, fp16 or bf16, not '{}'", name);
  check(kept.empty(), "keeping nodes in float32 needs a precision of fp16 or bf16 for the rest");
  return {};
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

std::string or_empty(const char* string) { return string != nullptr ? string : ""; }

}  // namespace

ingot_status ingot_builder_create(ingot_builder** builder) {
  return create(builder, [] { return std::make_unique<aot::Builder>(); });
}

ingot_status ingot_builder_from_onnx(const char* path, const ingot_option* options,
                                     ingot_builder** builder) {
  return create(builder, [&] {
    auto made = std::make_unique<aot::Builder>();
    const OptionList list(options, {"plugin", "shape"});
    aot::onnx::read(required(path, "path"), {list.shapes(), list.all("plugin")}, *made);
    return made;
  });
}

ingot_status ingot_builder_from_onnx_memory(const void* data, size_t size,
                                            const ingot_option* options, ingot_builder** builder) {
  return create(builder, [&] {
    auto made = std::make_unique<aot::Builder>();
    const OptionList list(options, {"data_folder", "plugin", "shape"});
    aot::onnx::read(copy_of(data, size), "in memory", list.string("data_folder").value_or(""),
                    {list.shapes(), list.all("plugin")}, *made);
    return made;
  });
}

ingot_status ingot_builder_add_input(ingot_builder* builder, const ingot_port* port,
                                     const char* const* labels, ingot_value* value) {
  return guard([&] {
    ingot_builder& self = required(builder, "builder");
    ingot_value& result = required(value, "place for the value");
    std::vector<aot::Dimension> shape;
    for (const int64_t size :
         required(required(port, "port").shape, required(port, "port").rank, "shape")) {
      shape.push_back({size, labels != nullptr ? or_empty(labels[shape.size()]) : ""});
    }
    result = self.name(self.builder->add_input(required(port->name, "name"),
                                               ir::dtype_from_code(port->type), shape));
  });
}

ingot_status ingot_builder_add_constant(ingot_builder* builder, const char* name,
                                        const ingot_tensor* tensor, ingot_value* value) {
  return guard([&] {
    ingot_builder& self = required(builder, "builder");
    ingot_value& result = required(value, "place for the value");
    result = self.name(
        self.builder->add_constant(required(name, "name"), copy_of(required(tensor, "tensor"))));
  });
}

ingot_status ingot_builder_add_placeholder(ingot_builder* builder, const ingot_port* port,
                                           ingot_value* value) {
  return guard([&] {
    ingot_builder& self = required(builder, "builder");
    ingot_value& result = required(value, "place for the value");
    const ingot_port& given = required(port, "port");
    const std::span shape = required(given.shape, given.rank, "shape");
    result = self.name(self.builder->add_placeholder(required(given.name, "name"),
                                                     ir::dtype_from_code(given.type),
                                                     {shape.begin(), shape.end()}));
  });
}

ingot_status ingot_builder_add_plugin(ingot_builder* builder, const char* source) {
  return guard(
      [&] { required(builder, "builder").builder->add_plugin(required(source, "source")); });
}

ingot_status ingot_builder_add_layer(ingot_builder* builder, const ingot_layer* layer,
                                     ingot_value* outputs, size_t output_count) {
  return guard([&] {
    constexpr int64_t kDefaultOpset = 25;
    ingot_builder& self = required(builder, "builder");
    const ingot_layer& given = required(layer, "layer");
    const std::span results = required(outputs, output_count, "place for the outputs");
    check(!results.empty(), "a layer has at least one output");
    aot::Layer call{required(given.op, "operator"),
                    transformed(required(given.inputs, given.input_count, "list of inputs"),
                                [&](ingot_value id) { return self.find(id); }),
                    {},
                    or_empty(given.name),
                    or_empty(given.domain),
                    given.opset != 0 ? given.opset : kDefaultOpset,
                    std::ssize(results)};
    for (const ingot_attribute& attribute :
         required(given.attributes, given.attribute_count, "list of attributes")) {
      const std::string name = required(attribute.name, "attribute's name");
      check(call.attributes.emplace(name, value_of(attribute)).second,
            "the attribute '{}' is given twice", name);
    }
    const ir::Values made = self.builder->add_layer(call);
    for (size_t i = 0; i < results.size(); ++i) results[i] = self.name(made.at(i));
  });
}

ingot_status ingot_builder_mark_output(ingot_builder* builder, const char* name,
                                       ingot_value value) {
  return guard([&] {
    const ingot_builder& self = required(builder, "builder");
    self.builder->mark_output(required(name, "name"), self.find(value));
  });
}

ingot_status ingot_builder_set_metadata(ingot_builder* builder, const char* key,
                                        const char* value) {
  return guard([&] {
    required(builder, "builder")
        .builder->set_metadata(required(key, "key"), required(value, "value"));
  });
}

ingot_status ingot_builder_build(const ingot_builder* builder, const ingot_option* options,
                                 ingot_engine** engine) {
  return create(engine, [&] {
    const OptionList list(options, {"alias", "keep_fp32", "precision", "profile", "strip_weights"});
    return required(builder, "builder")
        .builder->build({list.flag("strip_weights", false), list.all("alias"), precision_of(list),
                         transformed(list.all("profile"), parse_profile)});
  });
}

void ingot_builder_destroy(ingot_builder* builder) { delete builder; }
