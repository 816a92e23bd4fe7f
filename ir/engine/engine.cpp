#include "ir/engine/engine.h"

#include "ir/flow.h"
#include "support/error.h"

namespace ingot::ir {

void verify(const Graph& graph, const Aliases& aliases) {
  Names taken;
  for (const auto& [output_name, input_name] : aliases) {
    const Value output = graph.outputs()[graph.output_index(output_name)].value;
    const Value input = graph.inputs()[graph.input_index(input_name)];
    check(output->type == input->type && output->shape == input->shape,
          "the output '{}', {}, cannot share the memory of the input '{}', {}: an alias needs one "
          "type and shape, or a cache that grows outside any branch or loop",
          output_name, output, input_name, input);
    check(!contains(taken, input_name), "two outputs cannot share the input '{}'", input_name);
    taken.push_back(input_name);
  }
}

Value Frame::value_in(const Graph& graph) const {
  return is_output ? graph.outputs()[graph.output_index(port)].value
                   : graph.inputs()[graph.input_index(port)];
}

std::string Frame::gap(int64_t axis) const {
  return fmt::format("gap({} {}, {})", is_output ? "output" : "input", port, axis);
}

Syms Frame::strides(const Shape& shape) const {
  Syms result(shape.size());
  Sym inner = 1;
  for (int64_t axis = std::ssize(shape) - 1; axis >= 0; --axis) {
    result[axis] = axis < pitched_axes() ? inner + Sym::size(gap(axis)) : inner;
    inner = result[axis] * shape[axis];
  }
  return result;
}

const Frame* find_frame(const Frames& frames, std::string_view port, bool is_output) {
  const auto found = std::ranges::find_if(
      frames, [&](const Frame& x) { return x.port == port && x.is_output == is_output; });
  return found != frames.end() ? &*found : nullptr;
}

bool ShapeRange::holds(const Ints& shape) const {
  return std::ranges::equal(least, shape, std::less_equal()) &&
         std::ranges::equal(shape, most, std::less_equal());
}

std::map<std::string, Ints> shapes_of(const Profile& profile, Ints ShapeRange::* which) {
  std::map<std::string, Ints> shapes;
  for (const auto& [name, range] : profile) shapes[name] = range.*which;
  return shapes;
}

void verify(const Graph& graph, const Profile& profile) {
  for (const auto& [name, range] : profile) {
    const Value input = graph.inputs()[graph.input_index(name)];
    for (const Ints& shape : {range.least, range.usual, range.most})
      check_input_shape(input, shape);
    check(range.holds(range.usual),
          "a profile's shapes for '{}' must be the least, the usual and the most, in that order",
          name);
  }
  for (const Value input : graph.inputs()) {
    const std::string& name = input->as<Input>()->name;
    check(profile.contains(name) || std::ranges::all_of(input->shape, &Sym::is_constant),
          "a profile lacks the input '{}', which is {}", name, input);
  }
}

Names Quantized::parts(const std::string& name) const {
  Names names{name + ".codes", name + ".scales"};
  if (bits == 4) names.push_back(name + (is_nvfp4 ? ".row_scales" : ".zeros"));
  return names;
}

SymValues Engine::sizes_for(const std::map<std::string, Ints>& shapes) const {
  SymValues sizes = bind_named_sizes(graph, shapes);
  for (const Frame& frame : frames) {
    for (int64_t axis = 0; axis < frame.pitched_axes(); ++axis) sizes[frame.gap(axis)] = 0;
  }
  return sizes;
}

void Engine::verify_frames() const {
  for (const Frame& frame : frames) {
    const Value value = frame.value_in(graph);
    check(value->rank() == 4 && !value->is<flow::Trim>() &&
              find_frame(frames, frame.port, frame.is_output) == &frame,
          "'{}' cannot be a frame", frame.port);
    for (const auto& [output, input] : aliases) {
      check(frame.port != (frame.is_output ? output : input),
            "'{}' cannot both be a frame and share its memory: leave out the alias", frame.port);
    }
  }
}

bool Engine::is_part(const std::string& name) const {
  const auto whole = quantized.find(name.substr(0, name.rfind('.')));
  return whole != quantized.end() && contains(whole->second.parts(whole->first), name);
}

Digest Engine::structure() const {
  Hasher hasher;
  for (const Value node : concatenated(graph.inputs(), graph.flow())) hasher.add(node->digest);
  for (const auto& [name, value] : graph.outputs()) hasher.add(name).add(value->digest);
  for (const auto& [output, input] : aliases) hasher.add(output).add(input);
  for (const Frame& frame : frames) hasher.add(frame.gap(frame.pitched_axes()));
  return hasher.add(std::ssize(weights)).digest();
}

Names Engine::plugins() const {
  Names names;
  for (const Value node : graph.live_nodes()) {
    if (const auto* op = node->as<Custom>(); op != nullptr && !contains(names, op->name))
      names.push_back(op->name);
  }
  return names;
}

}  // namespace ingot::ir
