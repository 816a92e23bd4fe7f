#include "aot/passes/frames.h"

#include <set>

#include "aot/passes/frame_format.h"
#include "ir/passes/rewrite.h"
#include "ir/vocabulary/idioms.h"

namespace ingot::aot {
namespace {

using namespace ir;  // NOLINT(google-build-using-namespace)
using Reals = std::vector<double>;

/// The second port of a YUV frame.
std::string chroma_port(const std::string& port) { return port + ".uv"; }

/// Names for the sizes that a frame has and its model has not.
class FreshSizes {
 public:
  explicit FreshSizes(const Graph& graph) {
    for (const Value input : graph.inputs()) {
      for (const Sym& size : input->shape) taken_.insert(to_string(size));
    }
  }

  Sym operator()(const std::string& stem) {
    std::string name = stem;
    for (int i = 2; !taken_.insert(name).second; ++i) name = fmt::format("{}_{}", stem, i);
    return Sym::size(name);
  }

 private:
  std::set<std::string> taken_;
};

/// Between one port of a model and its frames.
class Conversion {
 public:
  Conversion(FrameFormat format, Value port) : format_(std::move(format)), type_(port->type) {
    const auto has_channels = [&](int64_t axis) {
      return port->dim(axis) == format_.colors() || port->dim(axis) == format_.channels();
    };
    check(is_float(type_) && !is_code(type_) && port->rank() == 4 && !port->is<flow::Trim>() &&
              (has_channels(1) || has_channels(3)),
          "the model has {}, which is no picture of floats with {} channels, first or last", port,
          format_.colors());
    model_axis_ = has_channels(1) ? 1 : 3;
    channels_ = port->dim(model_axis_).constant();
    for (const Reals& list : {format_.scale, format_.mean, format_.deviation}) {
      check(list.size() == 1 || std::ssize(list) == channels_,
            "it gives {} numbers for the model's {} channels", list.size(), channels_);
    }
    if (!format_.fit) return;
    const auto fixed = std::ranges::count_if(size_of_picture(port), &Sym::is_constant);
    check(fixed == 2 || (fixed == 1 && format_.fit->mode == Fit::Mode::Stretch),
          "the model has {}, and so no size to fit a frame to: fix its shape, or leave out fit=",
          port);
  }

  /// Adds the frame's ports to `graph`, and gives what the model's input was.
  [[nodiscard]] Value decode(Value input, Graph& graph, FreshSizes& fresh) const {
    const std::string& name = input->as<Input>()->name;
    const Value frame = graph.add_input(name, format_.type, frame_shape(input, fresh));
    Value x = format_.yuv ? to_rgb({frame, add_chroma(frame, fresh)}, *format_.yuv)
                          : reordered(slice(frame, frame_axis(), 0, channels_));
    if (format_.fit) {
      x = fitted(cast(x, DType::Float32), format_.type, frame_row_axis(), size_of_picture(input),
                 *format_.fit);
    }
    x = cast(move_axis(x, frame_axis(), model_axis_), DType::Float32);
    return cast(affine(x, [](double gain, double bias) { return std::pair(gain, bias); }), type_);
  }

  /// Puts the frame's ports in place of the model's output.
  void encode(const std::string& name, Graph& graph) const {
    const size_t index = graph.output_index(name);
    const Value output = graph.outputs()[index].value;
    graph.set_origins(output->origins);
    const Value frame = to_pixels(output);
    if (!format_.yuv) return graph.set_output(index, frame);
    const YuvPlanes planes = to_yuv(frame, *format_.yuv);
    graph.set_output(index, planes.luma);
    graph.add_output(chroma_port(name), planes.chroma);
  }

 private:
  [[nodiscard]] int64_t frame_axis() const { return format_.is_planar ? 1 : 3; }
  [[nodiscard]] int64_t frame_row_axis() const { return format_.is_planar ? 2 : 1; }

  /// The height and the width of the model's port.
  [[nodiscard]] Shape size_of_picture(Value port) const {
    return model_axis_ == 1 ? part(port->shape, 2, 4) : part(port->shape, 1, 3);
  }

  [[nodiscard]] Shape frame_shape(Value input, FreshSizes& fresh) const {
    Shape size = size_of_picture(input);
    if (format_.fit && size[0].is_constant()) size[0] = fresh("frame_height");
    if (format_.fit && size[1].is_constant()) size[1] = fresh("frame_width");
    Shape shape{input->dim(0), size[0], size[1]};
    shape.insert(shape.begin() + frame_axis(), format_.yuv ? 1 : format_.channels());
    return shape;
  }

  [[nodiscard]] static Value add_chroma(Value luma, FreshSizes& fresh) {
    const std::string name = chroma_port(luma->as<Input>()->name);
    const Shape wanted = chroma_shape(luma->shape);
    Graph& graph = *luma->graph;
    graph.set_origins({}, fmt::format("the input '{}'", name));
    Shape shape = wanted;
    int64_t axis = 0;
    for (const char* stem : {"uv_batch", "uv_height", "uv_width"}) {
      if (!shape[axis].is_constant()) shape[axis] = fresh(stem);
      ++axis;
    }
    return with_shape(graph.add_input(name, luma->type, shape), wanted);
  }

  [[nodiscard]] Value to_pixels(Value y) const {
    y = affine(cast(y, DType::Float32),
               [](double gain, double bias) { return std::pair(1 / gain, -bias / gain); });
    if (!is_float(format_.type)) y = unary(Opcode::Round, clamp(y, 0, format_.white()));
    y = reordered(move_axis(cast(y, format_.type), model_axis_, frame_axis()));
    Syms alpha(4, 0);
    alpha[frame_axis()] = format_.channels() - channels_;
    return pad(y, Syms(4, 0), alpha, scalar_like(y, format_.white()));
  }

  /// From the frame's order of channels to the model's, or back.
  [[nodiscard]] Value reordered(Value x) const {
    if (!format_.order.starts_with("bgr")) return x;
    const Value colors = slice(x, frame_axis(), 2, 3, -1);
    return channels_ == 3 ? colors : concat({colors, slice(x, frame_axis(), 3, 1)}, frame_axis());
  }

  /// `direct` turns the gain and the bias that decode a channel into those to apply.
  template <class Direct>
  [[nodiscard]] Value affine(Value x, const Direct& direct) const {
    Reals gains;
    Reals biases;
    for (int64_t channel = 0; channel < channels_; ++channel) {
      const auto own = [&](const Reals& list) { return list[channel % list.size()]; };
      const auto [gain, bias] =
          direct(own(format_.scale) / format_.white() / own(format_.deviation),
                 -own(format_.mean) / own(format_.deviation));
      gains.push_back(static_cast<float>(gain));
      biases.push_back(static_cast<float>(bias));
    }
    const auto are_all = [&](const Reals& list, double value) {
      return std::ranges::count(list, value) == channels_;
    };
    const auto by_channel = [&](const Reals& list) {
      if (are_all(list, list[0])) return scalar_like(x, list[0]);
      Shape shape(4, 1);
      shape[model_axis_] = channels_;
      return literal(*x->graph, x->type, shape, {list.begin(), list.end()});
    };
    if (!are_all(gains, 1)) x = x * by_channel(gains);
    return are_all(biases, 0) ? x : x + by_channel(biases);
  }

  FrameFormat format_;
  DType type_;
  int64_t model_axis_ = 1;
  int64_t channels_ = 0;  ///< Of the model.
};

std::map<std::string, Conversion> read_rules(const Names& rules, bool are_outputs, Engine& engine) {
  const Names names = are_outputs ? engine.graph.output_names() : engine.graph.input_names();
  std::map<std::string, Conversion> conversions;
  for (const std::string& rule : rules) {
    const auto name = std::ranges::find_if(
        names, [&](const std::string& known) { return rule.starts_with(known + "="); });
    check(name != names.end(), "the frame '{}' must have the form NAME=uint8,rgba, for one of: {}",
          rule, join(names));
    try {
      const FrameFormat format = FrameFormat::parse(rule.substr(name->size() + 1));
      check(!are_outputs || !format.fit, "only an input can be fitted: leave out fit=");
      const Frame frame{*name, are_outputs, format.is_planar};
      check(conversions.try_emplace(*name, format, frame.value_in(engine.graph)).second,
            "it is given twice");
      engine.frames.push_back(frame);
      if (!format.yuv) continue;
      check(!contains(names, chroma_port(*name)),
            "its chroma needs the name '{}': rename the port that has it", chroma_port(*name));
      engine.frames.push_back({chroma_port(*name), are_outputs});
    } catch (const Error& error) {
      fail(error.fault(), "the frame '{}': {}", *name, error.what());
    }
  }
  return conversions;
}

}  // namespace

void convert_frames(Engine& engine, const Names& input_rules, const Names& output_rules) {
  const std::map<std::string, Conversion> inputs = read_rules(input_rules, false, engine);
  const std::map<std::string, Conversion> outputs = read_rules(output_rules, true, engine);
  if (engine.frames.empty()) return;
  FreshSizes fresh(engine.graph);
  engine.graph = rewrite(engine.graph, [&](Value old, Rewriter& rewriter) -> Value {
    const auto* input = old->as<Input>();
    if (input == nullptr || !inputs.contains(input->name)) return {};
    return inputs.at(input->name).decode(old, rewriter.graph(), fresh);
  });
  for (const auto& [name, conversion] : outputs) conversion.encode(name, engine.graph);
}

}  // namespace ingot::aot
