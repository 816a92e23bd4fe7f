#include <fmt/format.h>

#include "cli/arguments.h"
#include "cli/tensor_files.h"

#define STB_IMAGE_IMPLEMENTATION
#define STBI_ONLY_PNG
#define STBI_ONLY_JPEG
#define STBI_NO_STDIO
#include <stb/stb_image.h>

namespace ingot::cli {

Array read_picture(const std::string& path, const Port& port) {
  const size_t rank = port.shape.size();
  const auto is_channels = [&](size_t axis) {
    return port.shape[axis] == 1 || port.shape[axis] == 3 || port.shape[axis] == 4;
  };
  if ((rank != 3 && rank != 4) || !(is_channels(rank - 3) || is_channels(rank - 1))) {
    wrong_usage(fmt::format("the input '{}', {}, is not a picture of 1, 3 or 4 channels", port.name,
                            to_string(port.shape)));
  }
  const bool is_planar =
      is_channels(rank - 3) && (port.shape[rank - 3] == 3 || port.shape[rank - 1] != 3);
  const int64_t channels = port.shape[is_planar ? rank - 3 : rank - 1];

  const std::string file = read_file(path);
  int width = 0;
  int height = 0;
  const std::unique_ptr<stbi_uc, void (*)(void*)> pixels(
      stbi_load_from_memory(reinterpret_cast<const stbi_uc*>(file.data()),
                            static_cast<int>(std::min<size_t>(file.size(), INT32_MAX)), &width,
                            &height, nullptr, static_cast<int>(channels)),
      stbi_image_free);
  if (!pixels)
    bad_file(path,
             fmt::format("it is not a whole PNG or JPEG picture ({})", stbi_failure_reason()));

  TensorView view(INGOT_UINT8, pixels.get(),
                  is_planar ? Shape{channels, height, width} : Shape{height, width, channels});
  view.strides =
      is_planar ? Shape{1, width * channels, channels} : Shape{width * channels, channels, 1};
  view.shape.insert(view.shape.begin(), rank - 3, 1);
  view.strides.insert(view.strides.begin(), rank - 3, 0);
  if (!is_float(port.type)) return Array::convert(view, port.type);
  std::vector<float> levels = Array::convert(view, INGOT_UINT8).to_vector<float>();
  for (float& level : levels) level /= UINT8_MAX;
  return Array::convert({levels, view.shape}, port.type);
}

}  // namespace ingot::cli
