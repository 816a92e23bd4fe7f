#include <fmt/format.h>
#include <png.h>
#include <turbojpeg.h>

#include <cstring>

#include "cli/arguments.h"
#include "cli/tensor_files.h"

namespace ingot::cli {
namespace {

/// A few bytes can claim any size, and the memory is taken before the claim is tested.
constexpr int64_t kMostPixels = int64_t{1} << 27;

struct Picture {
  int64_t width = 0;
  int64_t height = 0;
  std::unique_ptr<unsigned char[]> pixels;  // NOLINT(modernize-avoid-c-arrays): not zeroed first
};

[[noreturn]] void damaged(const std::string& path, std::string_view reason) {
  bad_file(path, fmt::format("it is not a whole PNG or JPEG picture ({})", reason));
}

/// Its pixels go row by row, with their channels together.
Picture make_picture(const std::string& path, int64_t width, int64_t height, int64_t channels) {
  if (width <= 0 || height <= 0) damaged(path, "it has no pixels");
  if (width * height > kMostPixels)
    bad_file(path, fmt::format("it has over {} pixels: give it as a .npy file", kMostPixels));
  // NOLINTNEXTLINE(modernize-avoid-c-arrays)
  return {width, height,
          std::make_unique_for_overwrite<unsigned char[]>(width * height * channels)};
}

Picture decode_jpeg(const std::string& path, std::string_view file, int64_t channels) {
  const std::unique_ptr<void, int (*)(tjhandle)> decoder(tjInitDecompress(), tjDestroy);
  const auto verify = [&](int result) {
    if (result != 0) damaged(path, tjGetErrorStr2(decoder.get()));
  };
  const auto* bytes = reinterpret_cast<const unsigned char*>(file.data());
  int width = 0;
  int height = 0;
  int unused = 0;
  verify(tjDecompressHeader3(decoder.get(), bytes, file.size(), &width, &height, &unused, &unused));
  Picture picture = make_picture(path, width, height, channels);
  const int format = channels == 1 ? TJPF_GRAY : channels == 3 ? TJPF_RGB : TJPF_RGBA;
  verify(tjDecompress2(decoder.get(), bytes, file.size(), picture.pixels.get(), width, 0, height,
                       format, TJFLAG_STOPONWARNING | TJFLAG_LIMITSCANS));
  return picture;
}

/// libpng fails by longjmp, so all that has a destructor is a member.
class PngDecoder {
 public:
  PngDecoder(const std::string& path, std::string_view file)
      : path_(path),
        rest_(file),
        png_(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, fail, ignore)),
        info_(png_create_info_struct(png_)) {}
  ~PngDecoder() { png_destroy_read_struct(&png_, &info_, nullptr); }
  PngDecoder(const PngDecoder&) = delete;
  PngDecoder& operator=(const PngDecoder&) = delete;

  Picture decode(int64_t channels) && {
    if (info_ == nullptr) throw std::bad_alloc();
    if (setjmp(png_jmpbuf(png_)) != 0) damaged(path_, reason_);
    png_set_read_fn(png_, this, read);
    // Models are trained on the stored numbers, whatever gamma or profile comes with them.
    png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
    png_read_info(png_, info_);
    picture_ = make_picture(path_, png_get_image_width(png_, info_),
                            png_get_image_height(png_, info_), channels);
    convert_to(channels);
    for (int passes = png_set_interlace_handling(png_); passes > 0; --passes) {
      for (int64_t row = 0; row < picture_.height; ++row)
        png_read_row(png_, &picture_.pixels[row * picture_.width * channels], nullptr);
    }
    png_read_end(png_, nullptr);
    return std::move(picture_);
  }

 private:
  void convert_to(int64_t channels) {
    png_set_expand(png_);
    png_set_scale_16(png_);
    if (channels == 1)
      png_set_rgb_to_gray(png_, PNG_ERROR_ACTION_NONE, 0.299, 0.587);  // As JPEG's.
    if (channels != 1) png_set_gray_to_rgb(png_);
    if (channels == 4) png_set_add_alpha(png_, UINT8_MAX, PNG_FILLER_AFTER);
    if (channels != 4) png_set_strip_alpha(png_);
  }

  static void read(png_structp png, png_bytep to, size_t size) {
    std::string_view& rest = static_cast<PngDecoder*>(png_get_io_ptr(png))->rest_;
    if (size > rest.size()) png_error(png, "it is cut off");
    std::memcpy(to, rest.data(), size);
    rest.remove_prefix(size);
  }
  static void fail(png_structp png, const char* reason) {
    static_cast<PngDecoder*>(png_get_error_ptr(png))->reason_ = reason;
    png_longjmp(png, 1);
  }
  static void ignore(png_structp /*png*/, const char* /*warning*/) {}

  const std::string& path_;
  std::string_view rest_;
  std::string reason_;
  Picture picture_;
  png_structp png_;
  png_infop info_;
};

Picture decode(const std::string& path, int64_t channels) {
  const std::string file = read_file(path);
  return file.starts_with("\xFF\xD8") ? decode_jpeg(path, file, channels)
                                      : PngDecoder(path, file).decode(channels);
}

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

  const auto [width, height, pixels] = decode(path, channels);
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
