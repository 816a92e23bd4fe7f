#include "cli/pictures.h"

#include <fmt/format.h>

#include <array>
#include <cmath>

#include "cli/tensor_files.h"

namespace ingot::cli {
namespace {

using Rgba = std::array<double, 4>;

double white_of(ingot_type type) {
  if (is_float(type)) return 1;
  return type == INGOT_UINT16 ? UINT16_MAX : UINT8_MAX;
}

double sample_at(const Picture& picture, int64_t index) {
  const void* samples = picture.samples.get();
  if (picture.type == INGOT_UINT8) return static_cast<const uint8_t*>(samples)[index];
  if (picture.type == INGOT_UINT16) return static_cast<const uint16_t*>(samples)[index];
  return static_cast<const float*>(samples)[index];
}

/// From 0 to the picture's white, which is `white`.
Rgba pixel_at(const Picture& picture, int64_t place, double white) {
  const int64_t first = place * picture.bands;
  const int64_t colors = picture.colors;
  Rgba pixel{0, 0, 0, picture.bands > colors ? sample_at(picture, first + colors) : white};
  for (int64_t i = 0; i < 3; ++i) {
    pixel[i] = sample_at(picture, colors == 1 ? first : first + i);
    if (colors == 4) pixel[i] = (white - pixel[i]) * (1 - sample_at(picture, first + 3) / white);
  }
  return pixel;
}

/// The nearest that T has. A NaN is black.
template <class T>
T nearest(double level) {
  if constexpr (std::is_floating_point_v<T>) return static_cast<T>(level);
  return level > 0
             ? static_cast<T>(std::lrint(std::min<double>(level, std::numeric_limits<T>::max())))
             : 0;
}

/// `picture` with new samples. `paint` gives the bands of the pixel at each place.
template <class Paint>
Picture painted(Picture picture, const Paint& paint) {
  const auto fill = [&]<class T>(T /*type*/) {
    const int64_t pixels = picture.width * picture.height;
    const auto samples = std::make_shared<std::vector<T>>(pixels * picture.bands);
    for (int64_t place = 0; place < pixels; ++place) {
      const Rgba pixel = paint(place);
      for (int64_t band = 0; band < picture.bands; ++band)
        (*samples)[place * picture.bands + band] = nearest<T>(pixel[band]);
    }
    picture.samples = {samples, samples->data()};
  };
  if (picture.type == INGOT_UINT8) fill(uint8_t{});
  if (picture.type == INGOT_UINT16) fill(uint16_t{});
  if (picture.type == INGOT_FLOAT32) fill(float{});
  return picture;
}

/// The orientations 1 to 4 flip nothing, the columns, both and the rows. 5 to 8 do the same, and
/// then transpose.
int64_t stored_place(const Picture& stored, const Picture& shown, int64_t place) {
  int64_t row = place / shown.width;
  int64_t column = place % shown.width;
  const int flips = (stored.orientation - 1) % 4;
  if (flips == 1 || flips == 2) column = shown.width - 1 - column;
  if (flips == 2 || flips == 3) row = shown.height - 1 - row;
  return stored.orientation >= 5 ? column * stored.width + row : row * stored.width + column;
}

/// The first `channels` are the tensor's.
Rgba arranged(const Rgba& pixel, const Layout& layout) {
  const auto [red, green, blue, alpha] = pixel;
  // JPEG's weights, written so that a gray stays exact.
  if (layout.channels == 1) return {green + 0.299 * (red - green) + 0.114 * (blue - green)};
  return layout.is_bgr ? Rgba{blue, green, red, alpha} : pixel;
}

int64_t element_at(const Layout& layout, int64_t pixels, int64_t place, int64_t channel) {
  return layout.is_planar ? channel * pixels + place : place * layout.channels + channel;
}

/// `level` makes an element of each sample and its channel.
template <class Level>
auto lay_out(const Picture& picture, const Layout& layout, const Level& level) {
  const int64_t pixels = picture.height * picture.width;
  const double white = white_of(picture.type);
  std::vector<decltype(level(0.0, 0))> elements(pixels * layout.channels);
  for (int64_t place = 0; place < pixels; ++place) {
    const Rgba pixel = arranged(pixel_at(picture, place, white), layout);
    for (int64_t channel = 0; channel < layout.channels; ++channel)
      elements[element_at(layout, pixels, place, channel)] = level(pixel[channel], channel);
  }
  return elements;
}

Picture with_bands(Picture picture, int64_t colors, int64_t bands) {
  picture.colors = colors;
  picture.bands = bands;
  return picture;
}

}  // namespace

Layout Layout::of(const Port& port, const std::optional<Frame>& frame) {
  const size_t rank = port.shape.size();
  const auto is_channels = [&](size_t axis) {
    return port.shape[axis] == 1 || port.shape[axis] == 3 || port.shape[axis] == 4;
  };
  const auto refuse_unless = [&](bool is_picture) {
    if (is_picture) return;
    wrong_usage(fmt::format("'{}', {}, is not a picture of 1, 3 or 4 channels: use a .npy file",
                            port.name, to_string(port.shape)));
  };
  refuse_unless(rank == 3 || rank == 4);
  const bool is_planar =
      frame ? frame->is_planar
            : is_channels(rank - 3) && (port.shape[rank - 3] == 3 || port.shape[rank - 1] != 3);
  const size_t axis = is_planar ? rank - 3 : rank - 1;
  refuse_unless(is_channels(axis));
  if (frame && !frame->is_bgr && port.shape[axis] > 1) {
    wrong_usage(fmt::format("this engine does not say whether '{}' is RGB or BGR: build it again",
                            port.name));
  }
  return {port.shape[axis], rank - (is_planar ? 2 : 3), is_planar, frame && frame->is_bgr == true};
}

Picture open_picture(const std::string& path, std::string_view file) {
  Picture stored = decode_picture(path, file);
  const bool has_alpha = stored.bands > stored.colors;
  const int64_t bands = has_alpha ? 4 : std::min<int64_t>(stored.colors, 3);
  if (stored.orientation == 1 && stored.colors != 4 && stored.bands == bands) return stored;

  Picture shown = with_bands(stored, std::min<int64_t>(bands, 3), bands);
  shown.orientation = 1;
  if (stored.orientation >= 5) std::swap(shown.width, shown.height);
  if (shown.colors != stored.colors) shown.profile.clear();
  const double white = white_of(stored.type);
  return painted(shown, [&](int64_t place) {
    return pixel_at(stored, stored_place(stored, shown, place), white);
  });
}

Array to_tensor(const Picture& picture, const Port& port, const Layout& layout,
                const Normalization& normalization, const std::string& path) {
  Shape shape{picture.height, picture.width};
  shape.insert(layout.is_planar ? shape.begin() : shape.end(), layout.channels);
  shape.insert(shape.begin(), port.shape.size() - 3, 1);
  const auto tensor_of = [&](const auto& level) {
    return converted({lay_out(picture, layout, level), shape}, port, path);
  };

  const double white = white_of(picture.type);
  if (is_float(port.type) || picture.type == INGOT_FLOAT32) {
    return tensor_of([&](double x, int64_t channel) {
      const auto own = [&](const std::vector<double>& list) {
        return list[list.size() == 1 ? 0 : channel];
      };
      return static_cast<float>((x / white * normalization.scale - own(normalization.mean)) /
                                own(normalization.deviation));
    });
  }
  if (port.type == INGOT_UINT8)
    return tensor_of([&](double x, int64_t) { return nearest<uint8_t>(x / white * UINT8_MAX); });
  return tensor_of([](double x, int64_t) { return nearest<uint16_t>(x); });
}

Picture to_picture(const TensorView& tensor, const Layout& layout, std::pair<double, double> range,
                   ingot_type type) {
  const bool is_plain =
      tensor.type == INGOT_UINT8 || tensor.type == INGOT_UINT16 || tensor.type == INGOT_FLOAT32;
  const std::optional<Array> floats =
      is_plain ? std::nullopt : std::optional(Array::convert(tensor, INGOT_FLOAT32));
  const TensorView& plain = floats ? *floats : tensor;
  const Picture elements{.type = plain.type, .samples = {std::shared_ptr<void>(), plain.data}};

  const double black = is_float(tensor.type) ? range.first : 0;
  const double white = is_float(tensor.type) ? range.second : white_of(tensor.type);
  const double gain = white_of(type) / (white - black);
  const Picture outline{.width = tensor.shape[layout.row_axis + 1],
                        .height = tensor.shape[layout.row_axis],
                        .colors = std::min<int64_t>(layout.channels, 3),
                        .bands = layout.channels,
                        .type = type};
  return painted(outline, [&](int64_t place) {
    Rgba pixel{};
    for (int64_t channel = 0; channel < layout.channels; ++channel) {
      const int64_t index = element_at(layout, outline.width * outline.height, place, channel);
      pixel[channel] = (sample_at(elements, index) - black) * gain;
    }
    return layout.is_bgr ? arranged(pixel, layout) : pixel;
  });
}

Picture alpha_of(const Picture& picture) {
  return painted(with_bands(picture, 1, 1), [&](int64_t place) {
    return Rgba{sample_at(picture, (place + 1) * picture.bands - 1)};
  });
}

Picture with_alpha(const Picture& colors, const Picture& alpha) {
  const double gain = white_of(colors.type) / white_of(alpha.type);
  return painted(with_bands(colors, 3, 4), [&](int64_t place) {
    Rgba pixel = pixel_at(colors, place, 0);
    pixel[3] = sample_at(alpha, place) * gain;
    return pixel;
  });
}

Picture without_alpha(const Picture& picture) {
  return painted(with_bands(picture, picture.colors, picture.colors),
                 [&](int64_t place) { return pixel_at(picture, place, 0); });
}

}  // namespace ingot::cli
