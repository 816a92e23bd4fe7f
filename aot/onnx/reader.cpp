#include "aot/onnx/reader.h"

#include <charconv>

#include "aot/onnx/scope.h"
#include "support/error.h"
#include "support/lazy_file.h"
#include "support/os.h"
#include "support/progress.h"

namespace ingot::aot::onnx {
namespace {

/// Says what the file is, if it is one of the things that people mistake for a model.
void refuse_other_files(Bytes file) {
  const std::string_view start = text_of(file).substr(0, 64);
  const auto refuse = [](bool condition, std::string_view what) {
    if (condition) fail(Fault::File, "it is {}", what);
  };
  refuse(start.empty(), "empty: download or export it again");
  refuse(start.starts_with("version https://git-lfs"), "a Git LFS pointer: run `git lfs pull`");
  refuse(start.starts_with("<!") || start.starts_with("<html"),
         "a web page: download the model's raw file instead");
  refuse(start.starts_with("PK\3\4") || start.starts_with("\x80\x02"),
         "a PyTorch checkpoint or an archive: export the model with torch.onnx.export");
  refuse(start.size() > 9 && start.substr(4, 6) == std::string_view("\0\0\0\0{\"", 6),
         "a safetensors file, which holds weights but no graph: export the model to ONNX");
  refuse(start.starts_with("ftrt") || start.starts_with("ptrt"),
         "a TensorRT engine: build from the ONNX model that it was made from");
  refuse(ir::looks_like_engine(file), "an engine already, and needs no building");
}

Id read_input(const Input& input, const ReadOptions& options, Network& network) {
  ValueType type = input.type;
  if (const auto fixed = options.shapes.find(input.name); fixed != options.shapes.end()) {
    type.shape = transformed(fixed->second, [](int64_t size) { return Dimension{size}; });
  }
  try {
    return network.submit(request::Input{input.name, std::move(type)})[0];
  } catch (const Error& error) {
    fail(error.fault(), "the input '{}': {}", input.name, error.what());
  }
}

void read_model(const Model& model, const ReadOptions& options, Network& network) {
  check(!model.outputs.empty(), "it holds no graph with outputs");
  const auto is_foreign = [](const Node& node) { return !node.layer.domain.empty(); };
  check(model.opset != 0 || std::ranges::any_of(model.nodes, is_foreign),
        "it names no opset, so it may be cut off");
  NamedIds given;
  for (const auto& [name, tensor] : model.initializers)
    given[name] = network.submit(request::Constant{name, tensor})[0];
  for (const Input& input : model.inputs) {
    if (given.contains(input.name)) continue;
    Id& id = given[input.name];
    attempt(network.findings(), input.name, "", [&] { id = read_input(input, options, network); });
    if (id == 0) id = network.blocked();
  }
  const Ints outputs = add_nodes(model, std::move(given), network);
  for (size_t i = 0; i < outputs.size(); ++i)
    network.submit(request::Output{model.outputs[i], outputs[i]});
  for (const auto& [key, entry] : model.metadata) network.submit(request::Metadata{key, entry});
}

/// The initializer of an input.
std::vector<NamedTensor>::iterator default_of(const std::string& name, Model& model) {
  const auto found = std::ranges::find(model.initializers, name, &NamedTensor::name);
  check(
      found != model.initializers.end() && std::ranges::count(model.inputs, name, &Input::name) > 0,
      "the model has no input '{}' that has an initializer", name);
  return found;
}

template <class T>
T parse_number(const std::string& digits, const std::string& name) {
  T value{};
  const char* end = digits.data() + digits.size();
  const auto [stop, error] = std::from_chars(digits.data(), end, value);
  check(error == std::errc() && stop == end, "the initializer '{}' cannot hold '{}'", name, digits);
  return value;
}

ir::Scalar parse_scalar(const std::string& digits, ir::DType type, const std::string& name) {
  if (is_float(type)) return parse_number<double>(digits, name);
  if (type == ir::DType::UInt64) return static_cast<int64_t>(parse_number<uint64_t>(digits, name));
  const ir::Scalar value = parse_number<int64_t>(digits, name);
  check(convert(value, type) == value, "the initializer '{}' cannot hold '{}'", name, digits);
  return value;
}

std::string name_in(const std::string& rule) { return rule.substr(0, rule.rfind('=')); }

void override_initializers(Model& model, const ReadOptions& options) {
  for (const std::string& name : options.kept_inputs)
    model.initializers.erase(default_of(name, model));
  for (const std::string& rule : options.initializers) {
    const std::string name = name_in(rule);
    ir::Tensor& tensor = default_of(name, model)->tensor;
    check(name != rule && !is_code(tensor.type),
          "an initializer has the form NAME=1,2,3 and whole bytes, unlike '{}'", rule);
    const auto values = transformed(split(rule.substr(name.size() + 1), ','), [&](const auto& x) {
      return parse_scalar(x, tensor.type, name);
    });
    const auto shape = options.shapes.find(name);
    tensor = ir::Tensor::of(tensor.type,
                            shape != options.shapes.end() ? shape->second : tensor.shape, values);
  }
}

void check_fixed_shapes(const Model& model, const ReadOptions& options) {
  const ir::Names overridden = transformed(options.initializers, name_in);
  for (const auto& [name, shape] : options.shapes) {
    const auto input = std::ranges::find(model.inputs, name, &Input::name);
    const bool is_constant = std::ranges::count(model.initializers, name, &NamedTensor::name) > 0;
    check(input != model.inputs.end() && (!is_constant || contains(overridden, name)),
          "there is no input '{}' to give a shape to; the inputs are: {}", name,
          join(transformed(model.inputs, [](const Input& known) { return known.name; })));
    const auto& declared = input->type.shape;
    if (!declared) continue;
    const auto fits = [](const Dimension& d, int64_t size) {
      return d.size == kDynamic || d.size == size;
    };
    const auto show = [](const Dimension& d) {
      return d.size == kDynamic ? "?" : fmt::format("{}", d.size);
    };
    check(std::ranges::equal(*declared, shape, fits), "the input '{}' is [{}], and cannot be [{}]",
          name, join(transformed(*declared, show)), join(shape));
  }
}

/// What would be a bad argument in a builder call is the file's fault here.
template <class Step>
auto blaming(const std::string& path, const Step& step) {
  try {
    return step();
  } catch (const Error& error) {
    fail(error.fault() == Fault::Argument ? Fault::File : error.fault(),
         "cannot use the model '{}': {}", path, error.what());
  }
}

}  // namespace

void read(const std::string& path, const ReadOptions& options, Network& network) {
  read(LazyFile(path).contents(), path, os::parent_folder(path), options, network);
}

void read(const SharedBytes& file, const std::string& name, const std::string& folder,
          const ReadOptions& options, Network& network) {
  const Stage stage("read");
  for (const std::string& source : options.plugins) network.submit(request::Plugin{source});
  Model model = blaming(name, [&] {
    refuse_other_files(file.bytes);
    return decode_model(file, folder, options.loads_weights);
  });
  override_initializers(model, options);
  check_fixed_shapes(model, options);
  blaming(name, [&] { read_model(model, options, network); });
}

}  // namespace ingot::aot::onnx
