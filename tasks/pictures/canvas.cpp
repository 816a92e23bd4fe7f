#include "tasks/pictures/canvas.h"

#include <cmath>
#include <cstring>

#include "support/basics.h"

namespace ingot::tasks {
namespace {

/// How to find the pixels of a dense picture.
struct Raster {
  Raster(const TensorView& picture, size_t row_axis)
      : height(picture.shape[row_axis]), width(picture.shape[row_axis + 1]) {
    for (size_t axis = 0; axis < picture.shape.size(); ++axis) {
      if (axis < row_axis) planes *= picture.shape[axis];
      if (axis > row_axis + 1) channels *= picture.shape[axis];
    }
    pixel_bytes = channels * static_cast<int64_t>(ingot_type_size(picture.type));
  }

  [[nodiscard]] int64_t offset(int64_t plane, int64_t row, int64_t column) const {
    return ((plane * height + row) * width + column) * pixel_bytes;
  }

  int64_t height;
  int64_t width;
  int64_t planes = 1;
  int64_t channels = 1;
  int64_t pixel_bytes;
};

const std::byte* bytes_in(const TensorView& tensor) {
  return static_cast<const std::byte*>(tensor.data);
}

/// Moves each element of `old` towards that of `fresh` by its share.
void mix(ingot_type type, std::byte* old, const std::byte* fresh,
         const std::vector<float>& shares) {
  const Shape shape{std::ssize(shares)};
  const auto as_floats = [&](const std::byte* elements) {
    return Array::convert({type, elements, shape}, INGOT_FLOAT32).to_vector<float>();
  };
  std::vector<float> mixed = as_floats(old);
  const std::vector<float> goal = as_floats(fresh);
  const bool is_whole =
      std::string_view(ingot_type_name(type)).find("float") == std::string_view::npos;
  for (size_t i = 0; i < mixed.size(); ++i) {
    mixed[i] += (goal[i] - mixed[i]) * shares[i];
    if (is_whole) mixed[i] = std::round(mixed[i]);
  }
  std::ranges::copy(Array::convert({mixed, shape}, type).bytes(), old);
}

}  // namespace

Canvas::Canvas(const TensorView& model, size_t row_axis, const Extent& size)
    : type_(model.type), shape_(model.shape), row_axis_(row_axis) {
  shape_[row_axis] = size[0];
  shape_[row_axis + 1] = size[1];
  bytes_.resize(view().size() * ingot_type_size(type_));
}

void Canvas::cut_from(const TensorView& picture, const Extent& corner) {
  const Raster from(picture, row_axis_);
  const Raster to(view(), row_axis_);
  const int64_t inside = std::min(to.width, from.width - corner[1]);
  for (int64_t plane = 0; plane < to.planes; ++plane) {
    for (int64_t row = 0; row < to.height; ++row) {
      const int64_t own = std::min(corner[0] + row, from.height - 1);
      std::byte* next = std::copy_n(bytes_in(picture) + from.offset(plane, own, corner[1]),
                                    inside * to.pixel_bytes, &bytes_[to.offset(plane, row, 0)]);
      for (int64_t column = inside; column < to.width; ++column)
        next = std::copy_n(next - to.pixel_bytes, to.pixel_bytes, next);
    }
  }
}

void Canvas::join(const TensorView& part, const Seam& seam) {
  const Raster from(part, row_axis_);
  const Raster to(view(), row_axis_);
  const auto share_at = [&](int64_t place) {
    return (static_cast<float>(place - seam.fade_from) + 0.5F) /
           static_cast<float>(seam.fade_to - seam.fade_from);
  };
  const bool is_below = seam.axis == 0;
  const int64_t top = is_below ? seam.start : 0;
  const int64_t left = is_below ? 0 : seam.start;
  const int64_t bottom = std::min(top + from.height, to.height);
  const int64_t right = std::min(left + from.width, to.width);
  const int64_t first = is_below ? 0 : seam.fade_from;
  std::vector<float> shares;
  for (int64_t plane = 0; plane < to.planes; ++plane) {
    for (int64_t row = is_below ? seam.fade_from : 0; row < bottom; ++row) {
      const int64_t faded = !is_below ? seam.fade_to : row < seam.fade_to ? right : 0;
      const auto source = [&](int64_t column) {
        return bytes_in(part) + from.offset(plane, row - top, column - left);
      };
      const auto target = [&](int64_t column) {
        return bytes_.data() + to.offset(plane, row, column);
      };
      shares.clear();
      for (int64_t column = first; column < faded; ++column)
        shares.insert(shares.end(), to.channels, share_at(is_below ? row : column));
      if (!shares.empty()) mix(type_, target(first), source(first), shares);
      std::copy(source(faded), source(right), target(faded));
    }
  }
}

}  // namespace ingot::tasks
