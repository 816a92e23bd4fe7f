// Pictures' files, which libvips reads and writes on Linux, and WIC on Windows.
#pragma once

#include "cli/arguments.h"

namespace ingot::cli {

/// Models are trained on the stored numbers, so no gamma or colour profile has been applied.
struct Picture {
  int64_t width = 0;
  int64_t height = 0;
  int64_t colors = 3;                     ///< Gray, RGB or CMYK.
  int64_t bands = 3;                      ///< The colours, and then alpha if there are more.
  ingot_type type = INGOT_UINT8;          ///< Or uint16 or float32.
  int orientation = 1;                    ///< As EXIF numbers it, from 1 to 8.
  std::shared_ptr<const void> samples{};  ///< Row by row, with each pixel's bands together.
  std::string profile{};                  ///< An ICC profile's bytes, if it has one.
};

/// The first picture in the file, whatever its name.
Picture decode_picture(const std::string& path, std::string_view file);

enum class PictureFormat : uint8_t { Png, Jpeg };
constexpr int kJpegQuality = 95;

/// The bytes of the file `path`. It is gray or RGB. A JPEG has 8 bits, and no alpha.
std::string encode_picture(const std::string& path, const Picture& picture, PictureFormat format);

[[noreturn]] inline void cannot_encode(const std::string& path, const std::string& reason) {
  bad_file(path,
           "the picture cannot be written in that format (" + reason + "): write a .npy file");
}

[[noreturn]] inline void bad_picture(const std::string& path, const std::string& reason) {
  bad_file(path, "it is not a whole picture of a known format (" + reason +
                     "): save it as a PNG, or give a tensor that ends in .npy, .npz, .pb or .bin");
}

/// A few bytes can claim any size, and the memory is taken before the claim is tested.
inline void check_size(const std::string& path, const Picture& picture) {
  constexpr int64_t kMostPixels = int64_t{1} << 27;
  constexpr int64_t kMostBands = 5;
  if (picture.height > kMostPixels / std::max<int64_t>(picture.width, 1))
    bad_file(path,
             "it has over " + std::to_string(kMostPixels) + " pixels: give it as a .npy file");
  if (picture.bands > kMostBands)
    bad_file(path, "it has " + std::to_string(picture.bands) + " channels: give it as a .npy file");
}

}  // namespace ingot::cli
