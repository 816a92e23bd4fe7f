// Frames with gaps, against the plain model with the conversions written out here.
#include <cmath>
#include <cstring>
#include <numeric>
#include <random>

#include "ingot/builder.hpp"
#include "ir/interpreter/interpreter.h"
#include "runtime/exec/context.h"
#include "runtime/tools/timing.h"
#include "tests/support/devices.h"
#include "tests/support/errors.h"

namespace ingot::tests {
namespace {

using ir::DType;
using runtime::Surface;

constexpr std::byte kUntouched{0x5A};

struct Format {
  std::string words;
  DType type;
  Ints sources;  ///< For each of the frame's channels, the model's; -1 for an alpha that it lacks.
  bool is_planar = false;
  std::vector<double> mean{0, 0, 0};
  double deviation = 1;

  [[nodiscard]] double white() const { return type == DType::UInt8 ? 255 : 1; }
  [[nodiscard]] Ints order() const { return is_planar ? Ints{0, 1, 2, 3} : Ints{0, 2, 3, 1}; }
};

const std::vector<Format>& formats() {
  static const std::vector<Format> kFormats{
      {"rgba", DType::UInt8, {0, 1, 2, -1}},
      {"uint8,bgr,mean=0.4:0.5:0.6,std=0.5", DType::UInt8, {2, 1, 0}, false, {0.4, 0.5, 0.6}, 0.5},
      {"float16,planar", DType::Float16, {0, 1, 2}, true},
      {"float16,bgra,scale=2", DType::Float16, {2, 1, 0, -1}, false, {0, 0, 0}, 0.5},
      {"uint8,planar,bgra", DType::UInt8, {2, 1, 0, -1}, true}};
  return kFormats;
}

/// A blur that mixes the channels. If data steers it, it is in a branch.
Builder blur(bool is_steered = false) {
  std::vector<float> weights(3 * 3 * 9);
  for (size_t i = 0; i < weights.size(); ++i) weights[i] = static_cast<float>(i * 7 % 11) / 128;
  Builder builder;
  const Value x =
      builder.input("x", INGOT_FLOAT32, {INGOT_DYNAMIC, 3, INGOT_DYNAMIC, INGOT_DYNAMIC});
  const Value w = builder.constant("w", {weights, {3, 3, 3, 3}});
  if (!is_steered) {
    builder.output("y", builder.conv(x, w, {}, {.pads = {1, 1, 1, 1}}));
    return builder;
  }
  const Value top = builder.add({"ReduceMax", {x}, {{"keepdims", int64_t{0}}}});
  const Value bottom = builder.add({"ReduceMin", {x}, {{"keepdims", int64_t{0}}}});
  const Value varies = builder.add({"Less", {bottom, top}});
  builder.begin_graph();
  const Subgraph blurred = builder.end_graph({builder.conv(x, w, {}, {.pads = {1, 1, 1, 1}})});
  builder.begin_graph();
  const Subgraph flat = builder.end_graph({builder.add({"Neg", {x}})});
  builder.output("y",
                 builder.add({"If", {varies}, {{"then_branch", blurred}, {"else_branch", flat}}}));
  return builder;
}

std::shared_ptr<const ir::Engine> opened(const Engine& engine) {
  const Array file = engine.to_memory();
  return std::make_shared<ir::Engine>(
      ir::read_engine(SharedBytes::holding({file.bytes().begin(), file.bytes().end()}), "it"));
}

/// A frame in device memory, whose every byte the host has too.
struct Canvas {
  /// The shape is the model's.
  Canvas(runtime::Runtime& runtime, Format of_format, Ints shape, int64_t gap)
      : format(std::move(of_format)) {
    shape[1] = std::ssize(format.sources);
    surface = {format.type, permuted(shape, format.order()), 0, Ints(4)};
    int64_t inner = 1;
    for (int64_t axis = 3; axis >= 0; --axis) {
      surface.strides[axis] = inner + (axis < (format.is_planar ? 3 : 2) ? gap : 0);
      inner = surface.strides[axis] * surface.shape[axis];
    }
    bytes.assign(inner * size_of(format.type), kUntouched);
    memory = runtime.allocate(std::ssize(bytes));
    surface.address = memory.address;
  }

  /// Gives each element's bytes, its channel in the model or -1, and its place in the model's
  /// tensor.
  void for_each(const std::function<void(std::byte*, int64_t, int64_t)>& visit) {
    const Ints shape = permuted(surface.shape, inverse_permutation(format.order()));
    const Ints strides = permuted(surface.strides, inverse_permutation(format.order()));
    const int64_t area = shape[2] * shape[3];
    for (int64_t i = 0; i < ir::element_count(shape); ++i) {
      const int64_t n = i / area / shape[1];
      const int64_t c = i / area % shape[1];
      const int64_t offset = n * strides[0] + c * strides[1] + i % area / shape[3] * strides[2] +
                             i % shape[3] * strides[3];
      visit(&bytes[offset * size_of(format.type)], format.sources[c],
            (n * 3 + format.sources[c]) * area + i % area);
    }
  }

  Format format;
  Surface surface;
  std::vector<std::byte> bytes;
  runtime::Allocation memory;
};

class Frames : public OnDevice {
 protected:
  void start(const Builder& builder, const Format& from, const Format& to) {
    plain_ = opened(builder.build());
    const Engine engine = builder.build({{"precision", "fp16"},
                                         {"input_frame", "x=" + from.words},
                                         {"output_frame", "y=" + to.words}});
    context.emplace(std::make_shared<runtime::Model>(runtime(), opened(engine)));
  }

  void expect_right(const Format& from, const Format& to, const Ints& shape, int64_t gap,
                    const std::function<void()>& before = {}) {
    SCOPED_TRACE(fmt::format("{} to {}, [{}], gaps of {}", from.words, to.words, join(shape), gap));
    Canvas input(*runtime(), from, shape, gap);
    Canvas output(*runtime(), to, shape, gap);
    const std::vector<float> exact = paint(input, shape);
    context->queue().upload(input.memory.address, input.bytes);
    context->queue().upload(output.memory.address, output.bytes);
    context->ports().bind_input("x", input.surface);
    context->ports().bind_output("y", output.surface);
    if (before) before();
    context->enqueue();
    const ir::Tensor dense = context->read_output("y");
    context->queue().download(output.bytes, output.memory.address);

    std::vector<std::byte> rest = output.bytes;
    double worst = 0;
    output.for_each([&](std::byte* element, int64_t channel, int64_t place) {
      double wanted = channel < 0 ? 1 : exact[place] * to.deviation + to.mean[channel];
      if (to.type == DType::UInt8) wanted = std::clamp(wanted, 0.0, 1.0);
      const double actual = ir::as_double(read_scalar(element, to.type)) / to.white();
      worst = std::max(worst, std::abs(actual - wanted));
      std::fill_n(&rest[element - output.bytes.data()], size_of(to.type), kUntouched);
    });
    // Half a step of uint8, and a few roundings to float16.
    EXPECT_LT(worst, (to.type == DType::UInt8 ? 0.5 / 255 : 0) + 0.002);
    EXPECT_EQ(std::ranges::count(rest, kUntouched), std::ssize(rest));
    EXPECT_EQ(dense.shape, output.surface.shape);
    const auto sum = [](Bytes all) {
      return std::accumulate(all.begin(), all.end(), int64_t{0}, [](int64_t total, std::byte x) {
        return total + static_cast<int>(x);
      });
    };
    EXPECT_EQ(sum(dense.data.bytes) +
                  static_cast<int>(kUntouched) * (std::ssize(rest) - dense.byte_size()),
              sum(output.bytes));
  }

  std::optional<runtime::Context> context;

 private:
  /// Gives what the plain model makes of it.
  std::vector<float> paint(Canvas& canvas, const Ints& shape) {
    const Format& format = canvas.format;
    std::vector<float> x(ir::element_count(shape));
    canvas.for_each([&](std::byte* element, int64_t channel, int64_t place) {
      const auto code = static_cast<int64_t>(random_() % 256);
      const bool is_byte = format.type == DType::UInt8;
      const double pixel = static_cast<double>(code) / (is_byte ? 255 : 256);
      write_scalar(element, format.type, is_byte ? ir::Scalar(code) : ir::Scalar(pixel));
      if (channel >= 0)
        x[place] = static_cast<float>((pixel - format.mean[channel]) / format.deviation);
    });
    const ir::Tensor y = interpret(plain_->graph, plain_->weights,
                                   {{DType::Float32, shape, {std::as_bytes(std::span(x)), {}}}})[0];
    std::memcpy(x.data(), y.data.bytes.data(), y.data.bytes.size());
    return x;
  }

  std::shared_ptr<const ir::Engine> plain_;
  std::mt19937 random_{1};  // NOLINT(bugprone-random-generator-seed)
};

TEST_P(Frames, OfEachFormatTakeAnyPitchAndLeaveTheGapsAlone) {
  for (size_t i = 0; i < formats().size(); ++i) {
    const Format& from = formats()[i];
    const Format& to = formats()[(i + 1) % formats().size()];
    start(blur(), from, to);
    context->configure({.strategy = runtime::Strategy::None});
    expect_right(from, to, {2, 3, 5, 7}, 3);
    expect_right(from, to, {1, 3, 1, 8}, 0);
    context->configure({.strategy = runtime::Strategy::Eager});
    expect_right(from, to, {1, 3, 4, 16}, i % 2 == 0 ? 16 : 5);
  }
}

TEST_P(Frames, GoThroughAnEngineThatDataSteers) {
  start(blur(true), formats()[0], formats()[2]);
  expect_right(formats()[0], formats()[2], {2, 3, 5, 7}, 3);
}

TEST_P(Frames, KeepTheirGapsThroughTuning) {
  start(blur(), formats()[2], formats()[2]);
  expect_right(formats()[2], formats()[2], {1, 3, 4, 16}, 16, [&] { tune(*context, 2); });
}

TEST_P(Frames, AreRefusedIfTheirRowsOverlapOrTheirShapeIsWrong) {
  start(blur(), formats()[0], formats()[0]);
  const runtime::Allocation memory = runtime()->allocate(4096);
  const auto frame = [&](Ints strides, int64_t offset = 0) {
    return Surface{DType::UInt8, {1, 4, 8, 4}, memory.address + offset, std::move(strides)};
  };
  runtime::Ports& ports = context->ports();
  for (const Ints& strides :
       {Ints{0, 31, 4, 1}, {0, -32, 4, 1}, {0, 64, 8, 1}, {0, 64, 1, 8}, {0, INT64_MAX, 4, 1}}) {
    EXPECT_TRUE(fails_saying<Error>("each row must be dense",
                                    [&] { ports.bind_input("x", frame(strides)); }));
    EXPECT_TRUE(fails_saying<Error>("each row must be dense",
                                    [&] { ports.bind_output("y", frame(strides)); }));
  }
  EXPECT_TRUE(fails_saying<Error>("multiple of 16",
                                  [&] { ports.bind_input("x", frame({0, 64, 4, 1}, 4)); }));
  ports.bind_input("x", frame({0, 64, 4, 1}));
  ports.bind_output("y", frame({0, 64, 4, 1}, 208));
  EXPECT_TRUE(fails_saying<Error>("overlaps 'x'", [&] { context->enqueue(); }));
  ports.bind_output("y", {DType::UInt8, {1, 3, 8, 4}, memory.address + 1024});
  EXPECT_TRUE(
      fails_saying<Error>("was given memory for [1, 3, 8, 4]", [&] { context->enqueue(); }));
}

INGOT_ON_DEVICES(Frames, all_devices());

}  // namespace
}  // namespace ingot::tests
