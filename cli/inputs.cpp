#include "cli/inputs.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <random>

#include "cli/tensor_files.h"

namespace ingot::cli {
namespace {

/// Splits each NAME=VALUE. Either side may hold an equals sign, so the engine's names decide.
std::map<std::string, std::string> by_input(const std::vector<std::string>& given,
                                            const std::vector<Port>& ports) {
  std::map<std::string, std::string> values;
  for (const std::string& pair : given) {
    std::vector<std::string> names;
    std::string longest;
    for (const Port& port : ports) {
      names.push_back(port.name);
      if (pair.starts_with(port.name + "=") && port.name.size() > longest.size())
        longest = port.name;
    }
    if (longest.empty())
      wrong_usage(fmt::format("'{}' must start with an input's name and =; the inputs are: {}",
                              pair, fmt::join(names, ", ")));
    if (!values.emplace(longest, pair.substr(longest.size() + 1)).second)
      wrong_usage(fmt::format("the input '{}' is given twice", longest));
  }
  return values;
}

}  // namespace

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

NamedArrays gather_inputs(const Engine& engine, const Arguments& arguments, bool may_invent) {
  const std::vector<Port> ports = engine.inputs();
  auto files = by_input(arguments.inputs, ports);
  const auto shapes = by_input(arguments.shapes, ports);
  NamedArrays inputs;
  for (Port port : ports) {
    if (shapes.contains(port.name)) port.shape = parse_shape(shapes.at(port.name));
    if (!arguments.input_dir.empty())
      files.emplace(port.name, file_in(arguments.input_dir, port.name));
    if (!files.contains(port.name) && !may_invent) {
      wrong_usage(fmt::format("the input '{0}' is missing: add --input {0}=FILE, or --input-dir",
                              port.name));
    }
    Array array =
        files.contains(port.name) ? read_tensor(files.at(port.name), port) : invent_input(port);
    if (shapes.contains(port.name) && array.shape != port.shape) {
      wrong_usage(fmt::format("--shape makes '{}' {}, but its file is {}", port.name,
                              to_string(port.shape), to_string(array.shape)));
    }
    inputs.emplace_back(port.name, std::move(array));
  }
  return inputs;
}

}  // namespace ingot::cli
