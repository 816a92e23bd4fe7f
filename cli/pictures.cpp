#include <fmt/format.h>
#include <turbojpeg.h>

#include "cli/arguments.h"
#include "cli/tensor_files.h"

// Its JPEG decoder writes out of bounds on damaged files, in the versions that distributions have.
#define STB_IMAGE_IMPLEMENTATION
#define STBI_ONLY_PNG
#define STBI_NO_STDIO
#include <stb/stb_image.h>

namespace ingot::cli {
namespace {

/// A few bytes can claim any size, and the memory is taken before the claim is tested.
constexpr int64_t kMostPixels = int64_t{1} << 27;

struct Picture {
  int width = 0;
  int height = 0;
  std::shared_ptr<const unsigned char> pixels{};  ///< Row by row, with their channels together.
};

class Decoder {
 public:
  Decoder(const std::string& path, int channels)
      : path_(path), file_(read_file(path)), channels_(channels) {}

  [[nodiscard]] Picture decode() const { return file_.starts_with("\xFF\xD8") ? jpeg() : png(); }

 private:
  [[nodiscard]] Picture png() const {
    Picture picture;
    if (stbi_info_from_memory(bytes(), size(), &picture.width, &picture.height, nullptr) == 0)
      damaged("its start is neither's");
    check_size(picture);
    picture.pixels = {
        stbi_load_from_memory(bytes(), size(), &picture.width, &picture.height, nullptr, channels_),
        stbi_image_free};
    if (!picture.pixels) damaged("its pixels cannot be decoded");
    return picture;
  }

  [[nodiscard]] Picture jpeg() const {
    const std::unique_ptr<void, int (*)(tjhandle)> decoder(tjInitDecompress(), tjDestroy);
    const auto verify = [&](int result) {
      if (result != 0) damaged(tjGetErrorStr2(decoder.get()));
    };
    Picture picture;
    int subsampling = 0;
    int colour_space = 0;
    verify(tjDecompressHeader3(decoder.get(), bytes(), size(), &picture.width, &picture.height,
                               &subsampling, &colour_space));
    check_size(picture);
    unsigned char* pixels = tjAlloc(picture.width * picture.height * channels_);
    if (pixels == nullptr) throw std::bad_alloc();
    picture.pixels = {pixels, tjFree};
    const int format = channels_ == 1 ? TJPF_GRAY : channels_ == 3 ? TJPF_RGB : TJPF_RGBA;
    verify(tjDecompress2(decoder.get(), bytes(), size(), pixels, picture.width, 0, picture.height,
                         format, TJFLAG_STOPONWARNING | TJFLAG_LIMITSCANS));
    return picture;
  }

  void check_size(const Picture& picture) const {
    if (picture.width <= 0 || picture.height <= 0) damaged("it has no pixels");
    if (int64_t{picture.width} * picture.height > kMostPixels)
      bad_file(path_, fmt::format("it has over {} pixels: give it as a .npy file", kMostPixels));
  }

  [[noreturn]] void damaged(std::string_view reason) const {
    bad_file(path_, fmt::format("it is not a whole PNG or JPEG picture ({})", reason));
  }

  [[nodiscard]] const unsigned char* bytes() const {
    return reinterpret_cast<const unsigned char*>(file_.data());
  }
  [[nodiscard]] int size() const {
    return static_cast<int>(std::min<size_t>(file_.size(), INT32_MAX));
  }

  const std::string& path_;
  std::string file_;
  int channels_;
};

}  // namespace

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

  const auto [width, height, pixels] = Decoder(path, static_cast<int>(channels)).decode();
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
