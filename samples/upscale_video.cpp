// Upscales a video whose frames stay on the GPU, and goes on in tiles if memory runs out. The video
// is a pan across one picture, so that each frame is a window with a pitch, as a decoder's would
// be.
//
//   upscale_video LAST_FRAME.ppm [--width 960] [--height 540] [--frames 300] [--memory BYTES]
//                 [--engine FILE]
//
// An engine of your own takes and gives RGBA frames of any size, and looks at most kHalo pixels
// far:
//   ingot build model.onnx -o engine --precision fp16 --input-frame x=rgba --output-frame y=rgba
#include <array>
#include <chrono>
#include <fstream>
#include <iostream>

#include "ingot/ingot.hpp"

namespace {

constexpr int64_t kPixelBytes = 4;
constexpr int64_t kStep = 4;  ///< A frame starts at a multiple of 16 bytes.
constexpr int64_t kHalo = 16;

/// A rectangle of RGBA pixels in device memory.
struct Frame {
  const std::byte* start;
  int64_t width;
  int64_t height;
  int64_t pitch;

  [[nodiscard]] Frame crop(int64_t left, int64_t top, int64_t across, int64_t down) const {
    return {start + top * pitch + left * kPixelBytes, across, down, pitch};
  }

  [[nodiscard]] ingot::TensorView view() const {
    ingot::TensorView view(INGOT_UINT8, start, {1, height, width, kPixelBytes}, INGOT_DEVICE);
    view.strides = {height * pitch, pitch, kPixelBytes, 1};
    return view;
  }
};

struct Picture {
  Picture(const ingot::Runtime& runtime, int64_t width, int64_t height)
      : pitch((width * kPixelBytes + 255) / 256 * 256),
        buffer(runtime.allocate(pitch * height)),
        frame{static_cast<const std::byte*>(buffer.data()), width, height, pitch} {}

  int64_t pitch;
  ingot::Buffer buffer;
  Frame frame;
};

const ingot::Options& as_frames() {
  static const ingot::Options kOptions{{"input_frame", "x=rgba"}, {"output_frame", "y=rgba"}};
  return kOptions;
}

/// Doubles the size by interpolating, and then sharpens.
ingot::Engine simple_upscaler() {
  constexpr std::array<std::array<float, 3>, 2> kPhases{{{0.25, 0.75, 0}, {0, 0.75, 0.25}}};
  constexpr std::array<float, 9> kSharpen{0, -0.25, 0, -0.25, 2, -0.25, 0, -0.25, 0};
  std::vector<float> spread(12 * 3 * 9);
  std::vector<float> sharpen(3 * 3 * 9);
  for (int color = 0; color < 3; ++color) {
    for (int tap = 0; tap < 9; ++tap) {
      sharpen[(color * 3 + color) * 9 + tap] = kSharpen[tap];
      for (int phase = 0; phase < 4; ++phase) {
        spread[((phase * 3 + color) * 3 + color) * 9 + tap] =
            kPhases[phase / 2][tap / 3] * kPhases[phase % 2][tap % 3];
      }
    }
  }
  ingot::Builder builder;
  const ingot::ConvOptions same{.pads = {1, 1, 1, 1}};
  ingot::Value x = builder.input("x", INGOT_FLOAT32, {1, 3, INGOT_DYNAMIC, INGOT_DYNAMIC});
  x = builder.conv(x, builder.constant("spread", {spread, {12, 3, 3, 3}}), {}, same);
  x = builder.add({"DepthToSpace", {x}, {{"blocksize", int64_t{2}}}});
  builder.output("y",
                 builder.conv(x, builder.constant("sharpen", {sharpen, {3, 3, 3, 3}}), {}, same));
  ingot::Options options = as_frames();
  options.emplace_back("precision", "fp16");
  return builder.build(options);
}

/// Copies one frame to another.
ingot::Engine copier() {
  ingot::Builder builder;
  builder.output("y", builder.input("x", INGOT_FLOAT32, {1, 4, INGOT_DYNAMIC, INGOT_DYNAMIC}));
  return builder.build(as_frames());
}

class Upscaler {
 public:
  /// `memory` caps what the network may work in, unless it is zero.
  Upscaler(const ingot::Runtime& runtime, const ingot::Engine& engine, int64_t memory)
      : runtime_(runtime),
        input_(engine.inputs().at(0).name),
        output_(engine.outputs().at(0).name),
        network_(runtime.load(engine)),
        copier_(runtime.load(copier())) {
    network_.configure({{"pin_kernels", "true"}, {"specialize", "eager"}});
    if (memory > 0) network_.set_scratch(scratch_.emplace(runtime.allocate(memory)).data(), memory);
  }

  [[nodiscard]] int64_t factor(const Frame& from) {
    network_.set_input(input_, from.view());
    return network_.output_shape(output_).at(1) / from.height;
  }
  /// Zero while frames are done whole.
  [[nodiscard]] int64_t tile() const { return tile_; }

  void upscale(const Frame& from, const Frame& to) {
    while (true) {
      try {
        return tile_ == 0 ? run(network_, input_, from, output_, to) : run_in_tiles(from, to);
      } catch (const ingot::Exception& error) {
        if (error.status() != INGOT_ERROR_MEMORY || tile_ == kHalo) throw;
        const int64_t half = (tile_ == 0 ? std::max(from.width, from.height) : tile_) / 2;
        tile_ = std::max(half / kHalo * kHalo, kHalo);
        room_.reset();
      }
    }
  }

 private:
  static void run(ingot::Context& context, const std::string& input, const Frame& from,
                  const std::string& output, const Frame& to) {
    context.set_input(input, from.view());
    context.set_output(output, to.view());
    context.run();
  }

  /// A tile is upscaled with a halo of its neighbours' pixels, which is then cut off.
  void run_in_tiles(const Frame& from, const Frame& to) {
    const int64_t k = to.width / from.width;
    if (!room_) room_.emplace(runtime_, k * (tile_ + 2 * kHalo), k * (tile_ + 2 * kHalo));
    for (int64_t y = 0; y < from.height; y += tile_) {
      for (int64_t x = 0; x < from.width; x += tile_) {
        const int64_t left = std::min(x, kHalo);
        const int64_t top = std::min(y, kHalo);
        const int64_t across = left + std::min(tile_ + kHalo, from.width - x);
        const int64_t down = top + std::min(tile_ + kHalo, from.height - y);
        const Frame large = room_->frame.crop(0, 0, k * across, k * down);
        run(network_, input_, from.crop(x - left, y - top, across, down), output_, large);

        const int64_t width = k * std::min(tile_, from.width - x);
        const int64_t height = k * std::min(tile_, from.height - y);
        run(copier_, "x", large.crop(k * left, k * top, width, height), "y",
            to.crop(k * x, k * y, width, height));
      }
    }
  }

  ingot::Runtime runtime_;
  std::string input_;
  std::string output_;
  std::optional<ingot::Buffer> scratch_;
  std::optional<Picture> room_;
  ingot::Context network_;
  ingot::Context copier_;
  int64_t tile_ = 0;
};

void paint(Picture& picture) {
  std::vector<uint8_t> bytes(picture.pitch * picture.frame.height);
  for (int64_t y = 0; y < picture.frame.height; ++y) {
    for (int64_t x = 0; x < picture.frame.width; ++x) {
      const std::array<int64_t, kPixelBytes> pixel{(x * x + y * y) / 64, x ^ y, x + 2 * y, 255};
      for (int64_t i = 0; i < kPixelBytes; ++i)
        bytes[y * picture.pitch + x * kPixelBytes + i] = static_cast<uint8_t>(pixel[i]);
    }
  }
  picture.buffer.write(std::as_bytes(std::span(bytes)));
}

void save(const Picture& picture, const std::string& path) {
  std::vector<char> bytes(picture.pitch * picture.frame.height);
  picture.buffer.read(std::as_writable_bytes(std::span(bytes)));
  std::ofstream file(path, std::ios::binary);
  file << "P6 " << picture.frame.width << ' ' << picture.frame.height << " 255\n";
  for (int64_t y = 0; y < picture.frame.height; ++y) {
    for (int64_t x = 0; x < picture.frame.width; ++x)
      file.write(&bytes[y * picture.pitch + x * kPixelBytes], 3);
  }
  if (!file.flush()) throw std::runtime_error("cannot write " + path);
}

}  // namespace

int main(int argc, char** argv) try {
  ingot::allow_capture();  // Neither its model nor its frames are a secret.
  std::map<std::string, std::string> flags{{"--width", "960"},
                                           {"--height", "540"},
                                           {"--frames", "300"},
                                           {"--memory", "0"},
                                           {"--engine", ""}};
  const size_t known = flags.size();
  for (int i = 2; i + 1 < argc; i += 2) flags[argv[i]] = argv[i + 1];
  const int64_t width = std::stoll(flags["--width"]);
  const int64_t height = std::stoll(flags["--height"]);
  const int64_t frames = std::stoll(flags["--frames"]);
  if (argc % 2 != 0 || flags.size() != known || std::min({width, height, frames}) < 1)
    throw std::invalid_argument("give a file to write, and the flags that the source lists");

  const ingot::Runtime runtime;
  Upscaler upscaler(
      runtime,
      flags["--engine"].empty() ? simple_upscaler() : ingot::Engine::open(flags["--engine"]),
      std::stoll(flags["--memory"]));
  Picture scene(runtime, width + kStep * frames, height);
  paint(scene);
  const auto frame = [&](int64_t i) { return scene.frame.crop(kStep * i, 0, width, height); };
  const int64_t factor = upscaler.factor(frame(0));
  const Picture screen(runtime, factor * width, factor * height);

  upscaler.upscale(frame(0), screen.frame);  // It compiles.
  const auto start = std::chrono::steady_clock::now();
  for (int64_t i = 0; i < frames; ++i) upscaler.upscale(frame(i), screen.frame);
  const std::chrono::duration<double, std::milli> spent = std::chrono::steady_clock::now() - start;
  save(screen, argv[1]);
  std::cout << frames << " frames, "
            << (upscaler.tile() == 0 ? "whole" : "in tiles of " + std::to_string(upscaler.tile()))
            << ", " << spent.count() / static_cast<double>(frames) << " ms each\n";
  return 0;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}
