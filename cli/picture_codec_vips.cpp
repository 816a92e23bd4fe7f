// libvips brings dozens of libraries, so it is opened at the first picture, and the programs start
// without it. Its headers bring more, so the few calls are declared here: libvips.so.42 fixes them.
#include <algorithm>
#include <map>

#include "cli/picture_codec.h"
#include "support/os.h"

namespace ingot::cli {
namespace {

struct VipsImage;

enum BandFormat : uint8_t { kUChar = 0, kUShort = 2, kFloat = 6 };
enum Interpretation : uint8_t {
  kGray = 1,
  kXyz = 12,
  kLab = 13,
  kCmyk = 15,
  kLabQ = 16,
  kLabS = 21,
  kSrgb = 22,
  kRgb16 = 25,
  kGray16 = 26,
};
constexpr const char* kProfileField = "icc-profile-data";

/// The system's, or else that of pyvips-binary, which pip installs beside Ingot's package.
os::Library open_library(const std::string& picture) {
  std::string reason;
  if (const auto library = os::Library::open("libvips.so.42", &reason)) return *library;
  const std::string folder = os::own_folder() + "/../../pyvips_binary.libs/";
  for (const std::string& name : os::names_in(folder)) {
    if (!name.starts_with("libvips")) continue;
    if (const auto library = os::Library::open(folder + name, &reason)) return *library;
  }
  bad_file(picture, "pictures are read and written by libvips, which did not load (" + reason +
                        "): run `apt install libvips42`, or use a .npy file");
}

class Vips {
 public:
  explicit Vips(os::Library library) : library_(library) {
    using Handler = void(const char*, int, const char*, void*);
    Handler* const ignore = [](const char*, int, const char*, void*) {};
    call<Handler*(Handler*, void*)>("g_log_set_default_handler", ignore, nullptr);
    call<int(const char*)>("vips_init", "ingot");
    call<void(int)>("vips_cache_set_max", 0);  // It would outlive the bytes that it points into.
  }

  [[nodiscard]] Picture decode(const std::string& path, std::string_view file) const {
    // The loaders that libvips calls untrusted also run PDF, SVG and scripts. BMP's is one of them.
    call<void(int)>("vips_block_untrusted_set", file.starts_with("BM") ? 0 : 1);
    const auto image = owning(path, "g_object_unref",
                              call<VipsImage*(const void*, size_t, const char*, ...)>(
                                  "vips_image_new_from_buffer", file.data(), file.size(),
                                  "access=sequential,fail_on=warning", nullptr));
    Picture picture = describe(path, image.get());
    check_size(path, picture);
    size_t size = 0;
    call<void()>("vips_error_clear");
    picture.samples =
        owning(path, "g_free",
               call<void*(VipsImage*, size_t*)>("vips_image_write_to_memory", image.get(), &size));
    // An error in the last rows may come after libvips has decided that all went well.
    if (*call<const char*()>("vips_error_buffer") != 0) refuse(path);
    return picture;
  }

  [[nodiscard]] std::string encode(const std::string& path, const Picture& picture,
                                   PictureFormat format) const {
    const auto ensure = [&](bool is_done) {
      if (!is_done) cannot_encode(path, last_error());
    };
    const bool is_deep = picture.type == INGOT_UINT16;
    const size_t bytes =
        picture.width * picture.height * picture.bands * ingot_type_size(picture.type);
    VipsImage* raw = call<VipsImage*(const void*, size_t, int, int, int, int)>(
        "vips_image_new_from_memory", picture.samples.get(), bytes, picture.width, picture.height,
        picture.bands, is_deep ? kUShort : kUChar);
    ensure(raw != nullptr);
    const auto samples = owning(path, "g_object_unref", raw);

    const int space =
        picture.colors == 1 ? (is_deep ? kGray16 : kGray) : (is_deep ? kRgb16 : kSrgb);
    ensure(call<int(VipsImage*, VipsImage**, ...)>("vips_copy", samples.get(), &raw,
                                                   "interpretation", space, nullptr) == 0);
    const auto image = owning(path, "g_object_unref", raw);
    if (!picture.profile.empty()) {
      call<void(VipsImage*, const char*, const void*, size_t)>(
          "vips_image_set_blob_copy", raw, kProfileField, picture.profile.data(),
          picture.profile.size());
    }

    const std::string suffix =
        format == PictureFormat::Png ? ".png" : ".jpg[Q=" + std::to_string(kJpegQuality) + "]";
    char* file = nullptr;
    size_t size = 0;
    ensure(call<int(VipsImage*, const char*, char**, size_t*, ...)>(
               "vips_image_write_to_buffer", raw, suffix.c_str(), &file, &size, nullptr) == 0);
    return {owning(path, "g_free", file).get(), size};
  }

 private:
  template <class Function, class... Arguments>
  std::invoke_result_t<Function*, Arguments...> call(const char* name,
                                                     Arguments... arguments) const {
    return library_.function<Function>(name)(arguments...);
  }

  /// A null result is a failure.
  template <class T>
  std::shared_ptr<T> owning(const std::string& path, const char* release, T* result) const {
    if (result == nullptr) refuse(path);
    return {result, library_.function<void(void*)>(release)};
  }

  /// libvips explains in lines, of which the first says most.
  [[nodiscard]] std::string last_error() const {
    const std::string lines = call<const char*()>("vips_error_buffer");
    call<void()>("vips_error_clear");
    return lines.empty() ? "it is damaged" : lines.substr(0, lines.find('\n'));
  }
  [[noreturn]] void refuse(const std::string& path) const { bad_picture(path, last_error()); }

  std::string profile_of(VipsImage* image) const {
    const char* bytes = nullptr;
    size_t size = 0;
    const int status = call<int(VipsImage*, const char*, const char**, size_t*)>(
        "vips_image_get_blob", image, kProfileField, &bytes, &size);
    return status == 0 ? std::string(bytes, size) : "";
  }

  Picture describe(const std::string& path, VipsImage* image) const {
    const std::map<int, ingot_type> types{
        {kUChar, INGOT_UINT8}, {kUShort, INGOT_UINT16}, {kFloat, INGOT_FLOAT32}};
    const auto get = [&](const char* name) { return call<int(VipsImage*)>(name, image); };

    const auto type = types.find(get("vips_image_get_format"));
    const int space = get("vips_image_get_interpretation");
    if (space == kXyz || space == kLab || space == kLabQ || space == kLabS)
      bad_file(path, "its colours are not gray, RGB or CMYK: save it as RGB");
    if (type == types.end())
      bad_file(path, "its samples are not uint8, uint16 or float32: give it as a .npy file");
    const int bands = get("vips_image_get_bands");
    return {.width = get("vips_image_get_width"),
            .height = get("vips_image_get_height"),
            .colors = bands < 3 ? 1 : (space == kCmyk && bands > 3 ? 4 : 3),
            .bands = bands,
            .type = type->second,
            .orientation = get("vips_image_get_orientation"),
            .profile = profile_of(image)};
  }

  os::Library library_;
};

const Vips& vips_for(const std::string& path) {
  static const Vips kVips(open_library(path));
  return kVips;
}

}  // namespace

Picture decode_picture(const std::string& path, std::string_view file) {
  return vips_for(path).decode(path, file);
}

std::string encode_picture(const std::string& path, const Picture& picture, PictureFormat format) {
  return vips_for(path).encode(path, picture, format);
}

}  // namespace ingot::cli
