// Between pictures and the tensors that models take and give.
#pragma once

#include "cli/picture_codec.h"

namespace ingot::cli {

/// How a port that was built as a video frame holds a picture.
struct Frame {
  bool is_planar = false;
  std::optional<bool> is_bgr = false;  ///< An old engine does not say it of an output.
};

/// Where a tensor has its rows, its columns and its channels.
struct Layout {
  int64_t channels;
  size_t row_axis;  ///< The columns' is the next.
  bool is_planar;
  bool is_bgr;

  /// Fails unless the port could hold a picture.
  static Layout of(const Port& port, const std::optional<Frame>& frame);
};

/// As a viewer shows it: upright, and gray, RGB or RGBA.
Picture open_picture(const std::string& path, std::string_view file);

/// What a floating-point input gets is (pixel · scale − mean) / deviation, where white is 1.
struct Normalization {
  double scale = 1;
  std::vector<double> mean{0};  ///< One, or one for each channel, as is the next.
  std::vector<double> deviation{1};

  bool operator==(const Normalization&) const = default;
};

/// White is 255 for uint8. Other integers get what is stored. Errors blame `path`.
Array to_tensor(const Picture& picture, const Port& port, const Layout& layout,
                const Normalization& normalization, const std::string& path);

/// `range` has the black and the white of floats. `type` is uint8 or uint16.
Picture to_picture(const TensorView& tensor, const Layout& layout, std::pair<double, double> range,
                   ingot_type type);

/// A gray picture of its last band.
Picture alpha_of(const Picture& picture);
/// Both have one size. It gives RGBA.
Picture with_alpha(const Picture& colors, const Picture& alpha);
Picture without_alpha(const Picture& picture);

}  // namespace ingot::cli
