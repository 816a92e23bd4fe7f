// From a decoded picture to the tensor that an input takes: upright, and in the input's layout,
// channels and range.
#include <fmt/format.h>

#include <array>
#include <cmath>

#include "cli/picture_decoder.h"
#include "cli/tensor_files.h"

namespace ingot::cli {
namespace {

using Rgba = std::array<double, 4>;

/// The picture as a viewer shows it.
class Upright {
 public:
  explicit Upright(const Picture& picture)
      : picture_(picture), is_transposed_(picture.orientation >= 5) {}

  [[nodiscard]] int64_t width() const { return is_transposed_ ? picture_.height : picture_.width; }
  [[nodiscard]] int64_t height() const { return is_transposed_ ? picture_.width : picture_.height; }

  [[nodiscard]] double white() const {
    if (picture_.type == INGOT_FLOAT32) return 1;
    return picture_.type == INGOT_UINT8 ? UINT8_MAX : UINT16_MAX;
  }

  /// From 0 to `white`.
  [[nodiscard]] Rgba at(int64_t row, int64_t column) const {
    const int64_t first = place_of(row, column) * picture_.bands;
    const int64_t colors = picture_.colors;
    Rgba pixel{0, 0, 0, picture_.bands > colors ? sample(first + colors) : white()};
    for (int64_t i = 0; i < 3; ++i) {
      pixel[i] = sample(colors == 1 ? first : first + i);
      if (colors == 4) pixel[i] = (white() - pixel[i]) * (1 - sample(first + 3) / white());
    }
    return pixel;
  }

 private:
  /// The orientations 1 to 4 flip nothing, the columns, both and the rows. 5 to 8 do the same, and
  /// then transpose.
  [[nodiscard]] int64_t place_of(int64_t row, int64_t column) const {
    const int flips = (picture_.orientation - 1) % 4;
    if (flips == 1 || flips == 2) column = width() - 1 - column;
    if (flips == 2 || flips == 3) row = height() - 1 - row;
    return is_transposed_ ? column * picture_.width + row : row * picture_.width + column;
  }

  [[nodiscard]] double sample(int64_t index) const {
    const void* samples = picture_.samples.get();
    if (picture_.type == INGOT_UINT8) return static_cast<const uint8_t*>(samples)[index];
    if (picture_.type == INGOT_UINT16) return static_cast<const uint16_t*>(samples)[index];
    return static_cast<const float*>(samples)[index];
  }

  const Picture& picture_;
  bool is_transposed_;
};

struct Layout {
  int64_t channels;
  bool is_planar;
  bool is_bgr;

  /// The first `channels` are the input's.
  [[nodiscard]] Rgba arrange(const Rgba& pixel) const {
    const auto [red, green, blue, alpha] = pixel;
    // JPEG's weights, written so that a gray stays exact.
    if (channels == 1) return {green + 0.299 * (red - green) + 0.114 * (blue - green)};
    return is_bgr ? Rgba{blue, green, red, alpha} : pixel;
  }
};

Layout layout_of(const Port& port, const std::optional<Frame>& frame) {
  const size_t rank = port.shape.size();
  const auto is_channels = [&](size_t axis) {
    return port.shape[axis] == 1 || port.shape[axis] == 3 || port.shape[axis] == 4;
  };
  const auto refuse_unless = [&](bool is_picture) {
    if (is_picture) return;
    wrong_usage(fmt::format("the input '{}', {}, is not a picture of 1, 3 or 4 channels", port.name,
                            to_string(port.shape)));
  };
  refuse_unless(rank == 3 || rank == 4);
  const bool is_planar =
      frame ? frame->is_planar
            : is_channels(rank - 3) && (port.shape[rank - 3] == 3 || port.shape[rank - 1] != 3);
  const size_t axis = is_planar ? rank - 3 : rank - 1;
  refuse_unless(is_channels(axis));
  return {port.shape[axis], is_planar, frame && frame->is_bgr};
}

/// `level` makes an element of each sample.
template <class Level>
auto lay_out(const Upright& picture, const Layout& layout, const Level& level) {
  const int64_t pixels = picture.height() * picture.width();
  const int64_t pixel_stride = layout.is_planar ? 1 : layout.channels;
  const int64_t channel_stride = layout.is_planar ? pixels : 1;
  std::vector<decltype(level(0.0))> elements(pixels * layout.channels);
  for (int64_t i = 0; i < pixels; ++i) {
    const Rgba pixel = layout.arrange(picture.at(i / picture.width(), i % picture.width()));
    for (int64_t channel = 0; channel < layout.channels; ++channel)
      elements[i * pixel_stride + channel * channel_stride] = level(pixel[channel]);
  }
  return elements;
}

}  // namespace

Array read_picture(const std::string& path, std::string_view file, const Port& port,
                   const std::optional<Frame>& frame) {
  const Picture stored = decode_picture(path, file);
  const Upright picture(stored);
  const Layout layout = layout_of(port, frame);
  Shape shape{picture.height(), picture.width()};
  shape.insert(layout.is_planar ? shape.begin() : shape.end(), layout.channels);
  shape.insert(shape.begin(), port.shape.size() - 3, 1);
  const auto tensor_of = [&](const auto& level) {
    return converted({lay_out(picture, layout, level), shape}, port, path);
  };

  const double white = picture.white();
  if (is_float(port.type) || stored.type == INGOT_FLOAT32)
    return tensor_of([&](double x) { return static_cast<float>(x / white); });
  if (port.type == INGOT_UINT8)
    return tensor_of([&](double x) { return static_cast<uint8_t>(std::lround(x / white * 255)); });
  return tensor_of([](double x) { return static_cast<uint16_t>(std::lround(x)); });
}

}  // namespace ingot::cli
