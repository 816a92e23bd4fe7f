#include "aot/passes/frames.h"

#include <charconv>
#include <cmath>

#include "ir/passes/rewrite.h"
#include "ir/vocabulary/ops.h"

namespace ingot::aot {
namespace {

using namespace ir;  // NOLINT(google-build-using-namespace)
using Reals = std::vector<double>;

/// The model's value is (pixel · scale − mean) / deviation, for a pixel from 0 to 1.
struct Format {
  DType type = DType::UInt8;
  std::string order = "rgb";
  bool is_planar = false;
  Reals scale{1};
  Reals mean{0};
  Reals deviation{1};

  [[nodiscard]] int64_t channels() const { return order == "gray" ? 1 : std::ssize(order); }
  [[nodiscard]] int64_t colors() const { return std::min<int64_t>(channels(), 3); }
  [[nodiscard]] double white() const { return type == DType::UInt8 ? 255 : 1; }
};

Reals parse_numbers(const std::string& word) {
  return transformed(split(word.substr(word.find('=') + 1), ':'), [&](const std::string& digits) {
    double value = 0;
    const char* end = digits.data() + digits.size();
    const auto [stop, error] = std::from_chars(digits.data(), end, value);
    check(error == std::errc() && stop == end && std::isfinite(value),
          "'{}' must give a number, or one for each channel with colons between them", word);
    check(value != 0 || word.starts_with("mean"), "'{}' would divide by zero", word);
    return value;
  });
}

Format parse_format(const std::string& words) {
  Format format;
  for (const std::string& word : split(words, ',')) {
    if (word == "uint8" || word == "float16") {
      format.type = word == "uint8" ? DType::UInt8 : DType::Float16;
    } else if (contains(Names{"gray", "rgb", "bgr", "rgba", "bgra"}, word)) {
      format.order = word;
    } else if (word == "planar" || word == "interleaved") {
      format.is_planar = word == "planar";
    } else if (word.starts_with("scale=")) {
      format.scale = parse_numbers(word);
    } else if (word.starts_with("mean=")) {
      format.mean = parse_numbers(word);
    } else if (word.starts_with("std=")) {
      format.deviation = parse_numbers(word);
    } else {
      fail(Fault::Argument,
           "'{}' is none of uint8, float16, gray, rgb, bgr, rgba, bgra, planar, interleaved, "
           "scale=X, mean=X and std=X",
           word);
    }
  }
  return format;
}

/// Between one port of a model and its frames.
class Conversion {
 public:
  Conversion(Format format, Value port) : format_(std::move(format)), type_(port->type) {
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
  }

  [[nodiscard]] const Format& format() const { return format_; }

  [[nodiscard]] Shape frame_shape(Shape shape) const {
    shape.erase(shape.begin() + model_axis_);
    shape.insert(shape.begin() + frame_axis(), format_.channels());
    return shape;
  }

  [[nodiscard]] Value decode(Value frame) const {
    const Value pixels = reordered(slice(frame, frame_axis(), 0, channels_));
    const Value x = cast(move_axis(pixels, frame_axis(), model_axis_), DType::Float32);
    return cast(affine(x, [](double gain, double bias) { return std::pair(gain, bias); }), type_);
  }

  [[nodiscard]] Value encode(Value y) const {
    y = affine(cast(y, DType::Float32),
               [](double gain, double bias) { return std::pair(1 / gain, -bias / gain); });
    if (format_.type == DType::UInt8) y = unary(Opcode::Round, clamp(y, 0, format_.white()));
    y = reordered(move_axis(cast(y, format_.type), model_axis_, frame_axis()));
    Syms alpha(4, 0);
    alpha[frame_axis()] = format_.channels() - channels_;
    return pad(y, Syms(4, 0), alpha, scalar_like(y, format_.white()));
  }

 private:
  [[nodiscard]] int64_t frame_axis() const { return format_.is_planar ? 1 : 3; }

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

  Format format_;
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
      const Format format = parse_format(rule.substr(name->size() + 1));
      const Frame frame{*name, are_outputs, format.is_planar};
      check(conversions.try_emplace(*name, format, frame.value_in(engine.graph)).second,
            "it is given twice");
      engine.frames.push_back(frame);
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
  engine.graph = rewrite(engine.graph, [&](Value old, Rewriter& rewriter) -> Value {
    const auto* input = old->as<Input>();
    if (input == nullptr || !inputs.contains(input->name)) return {};
    const Conversion& conversion = inputs.at(input->name);
    return conversion.decode(rewriter.graph().add_input(input->name, conversion.format().type,
                                                        conversion.frame_shape(old->shape)));
  });
  for (const auto& [name, conversion] : outputs) {
    const size_t index = engine.graph.output_index(name);
    const Value value = engine.graph.outputs()[index].value;
    engine.graph.set_origins(value->origins);
    engine.graph.set_output(index, conversion.encode(value));
  }
}

}  // namespace ingot::aot
