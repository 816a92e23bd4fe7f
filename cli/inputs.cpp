#include "cli/inputs.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <random>

#include "cli/file_sets.h"

namespace ingot::cli {
namespace {

using Names = std::vector<std::string>;

/// A short tensor may decide a shape or an axis, which only a constant can do.
bool suits_a_constant(const Port& port) {
  constexpr size_t kMostElements = 1024;
  const bool is_plain = numpy_type(port.type) == port.type || port.type == INGOT_BFLOAT16;
  return is_plain && TensorView(port.type, nullptr, port.shape).size() <= kMostElements;
}

}  // namespace

std::string name_in(const std::string& pair, const Names& names) {
  std::string longest;
  for (const std::string& name : names) {
    if (name.size() > longest.size() && pair.starts_with(name + "=")) longest = name;
  }
  return longest;
}

Shape parse_shape(const std::string& given) {
  constexpr double kMostElements = 1e12;
  Shape shape;
  double elements = 1;
  const char* end = given.data() + given.size();
  for (const char* at = given.data(); at < end; ++at) {
    const auto [next, error] = std::from_chars(at, end, shape.emplace_back());
    if (error != std::errc() || shape.back() < 0 ||
        (next != end && (*next != 'x' || next + 1 == end))) {
      wrong_usage(fmt::format("the shape '{}' must have the form 1x3x224x224", given));
    }
    elements *= static_cast<double>(shape.back());
    at = next;
  }
  if (elements > kMostElements)
    wrong_usage(fmt::format("the shape '{}' is too large for any device", given));
  return shape;
}

Array invent_input(const Port& port) {
  if (std::ranges::count(port.shape, INGOT_DYNAMIC) > 0) {
    wrong_usage(fmt::format(
        "the input '{0}' has dynamic dimensions: add --shape {0}=..., or give it a file",
        port.name));
  }
  std::vector<float> values(TensorView(port.type, nullptr, port.shape).size(), 1);
  if (is_float(port.type)) {
    std::minstd_rand generator(std::hash<std::string>()(port.name) % INT32_MAX);
    for (float& value : values)
      value = static_cast<float>(generator() % 1024) / 512 - 1023.0F / 1024;
  }
  return Array::convert({values, port.shape}, port.type);
}

GivenInputs::GivenInputs(const Arguments& arguments)
    : arguments_(arguments),
      pairs_(arguments.inputs),
      outline_(outline_of(arguments.file)),
      names_(outline_.inputs) {
  if (!arguments.input_dir.empty()) folder_.emplace(arguments.input_dir);
  for (const std::string& name : outline_.constants) {
    const auto is_for_it = [&](const std::string& pair) {
      return pair.starts_with(name + "=") && name_in(pair, names_).empty();
    };
    if (!std::ranges::any_of(arguments.inputs, is_for_it) && !(folder_ && folder_->has(name)))
      continue;
    wrong_usage(fmt::format(
        "a file is given for '{0}', which is a constant in this engine: take that file away, run "
        "the ONNX model itself, or build it with --keep-input {0}",
        name));
  }
}

Options GivenInputs::overrides() {
  Options options;
  for (const Port& port : outline_.defaults) {
    if (!has(port.name)) continue;
    if (!suits_a_constant(port)) {
      options.emplace_back("keep_input", port.name);
      continue;
    }
    const Input input = read(port);
    const Array array = input.picture() != nullptr ? read_tensor(input.path, port)
                                                   : std::get<Array>(input.contents);
    fixed_.push_back(port.name);
    options.emplace_back("initializer", port.name + "=" + to_text(array));
    options.emplace_back("shape", fmt::format("{}={}", port.name, fmt::join(array.shape, "x")));
  }
  return options;
}

void GivenInputs::name_files(const std::vector<Port>& ports) {
  names_ = concatenated(transformed(ports, [](const Port& port) { return port.name; }), fixed_);
  for (std::string& pair : pairs_) {
    const bool is_bare =
        name_in(pair, names_).empty() && (!contains(pair, '=') || os::exists(pair));
    if (is_bare && ports.size() == 1) pair.insert(0, ports[0].name + "=");
  }
  for (const std::string& pair : concatenated(pairs_, arguments_.shapes)) {
    if (!name_in(pair, names_).empty()) continue;
    wrong_usage(fmt::format("'{}' must start with an input's name and =; the inputs are: {}", pair,
                            fmt::join(names_, ", ")));
  }
}

Paths GivenInputs::expand(const Engine& engine) {
  const std::vector<Port> ports = engine.inputs();
  name_files(ports);
  // A shell turns a pattern into several words, of which only the first follows --input.
  const Paths& more = arguments_.others;
  Paths members;
  for (const Port& port : ports) {
    const std::optional<std::string> path = value_for(port.name, pairs_);
    if (!path) continue;
    const bool has_more = !more.empty() && pairs_.back() == port.name + "=" + *path;
    if (!has_more && !is_file_set(*path)) continue;
    if (expanded_) {
      wrong_usage(fmt::format("only one input may have many files, but '{}' and '{}' have",
                              expanded_->name, port.name));
    }
    expanded_ = port;
    for (const std::string& each : concatenated({*path}, has_more ? more : Paths()))
      members =
          concatenated(std::move(members), is_file_set(each) ? files_in_set(each) : Paths{each});
  }
  if (!more.empty() && !expanded_)
    wrong_usage(fmt::format("'{}' is for no input: put --input before it", more[0]));
  return members;
}

Input GivenInputs::read_member(const std::string& path) const { return read(*expanded_, path); }

Inputs GivenInputs::gather(const Engine& engine, bool may_invent) {
  const std::vector<Port> ports = engine.inputs();
  name_files(ports);
  frames_ = frames_of(engine);
  Inputs inputs;
  for (Port port : ports) {
    if (expanded_ && expanded_->name == port.name) continue;
    if (folder_ || has(port.name)) {
      inputs.push_back(read(port));
      continue;
    }
    if (!may_invent) {
      wrong_usage(fmt::format("the input '{0}' is missing: add --input {0}=FILE, or --input-dir",
                              port.name));
    }
    if (const auto shape = value_for(port.name, arguments_.shapes))
      port.shape = parse_shape(*shape);
    inputs.push_back({port, {}, "", invent_input(port)});
  }
  return inputs;
}

std::optional<std::string> GivenInputs::value_for(const std::string& name,
                                                  const Names& pairs) const {
  std::optional<std::string> value;
  for (const std::string& pair : pairs) {
    if (!pair.starts_with(name + "=") || name_in(pair, names_) != name) continue;
    if (value) wrong_usage(fmt::format("the input '{}' is given twice", name));
    value = pair.substr(name.size() + 1);
  }
  return value;
}

bool GivenInputs::has(const std::string& name) const {
  return value_for(name, pairs_) || (folder_ && folder_->has(name));
}

Input GivenInputs::read(const Port& port) {
  Input input = read(port, value_for(port.name, pairs_));
  outline_.files.push_back(input.path);
  return input;
}

Input GivenInputs::read(Port port, const std::optional<std::string>& own) const {
  const std::optional<std::string> shape = value_for(port.name, arguments_.shapes);
  if (shape) port.shape = parse_shape(*shape);
  const std::string path = own ? *own : folder_->file_of(port.name);
  Input input = own ? read_input(path, port, frame_of(frames_.inputs, port.name))
                    : Input{port, {}, path, converted(folder_->read(port.name), port, path)};
  const auto* array = std::get_if<Array>(&input.contents);
  if (shape && array != nullptr && array->shape != port.shape) {
    wrong_usage(fmt::format("--shape makes '{}' {}, but its file is {}", port.name,
                            to_string(port.shape), to_string(array->shape)));
  }
  return input;
}

}  // namespace ingot::cli
