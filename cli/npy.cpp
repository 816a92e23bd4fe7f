// NumPy's .npy format: a magic string, a version, the length of a Python dict, it, and the data.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "cli/arguments.h"
#include "cli/tensor_files.h"

namespace ingot::cli {
namespace {

using TypeCode = std::pair<std::string_view, ingot_type>;
constexpr auto kTypes = std::to_array<TypeCode>({
    {"f2", INGOT_FLOAT16},
    {"f4", INGOT_FLOAT32},
    {"f8", INGOT_FLOAT64},
    {"b1", INGOT_BOOL},
    {"i1", INGOT_INT8},
    {"i2", INGOT_INT16},
    {"i4", INGOT_INT32},
    {"i8", INGOT_INT64},
    {"u1", INGOT_UINT8},
    {"u2", INGOT_UINT16},
    {"u4", INGOT_UINT32},
    {"u8", INGOT_UINT64},
});

class Header {
 public:
  Header(const std::string& path, std::string_view file) : path_(path) {
    if (!file.starts_with(kNpyMagic) || file.size() < 12)
      bad_file(path, "it is not a .npy file: write it with numpy.save");
    const size_t start = file[6] == 1 ? 10 : 12;
    size_t length = 0;
    for (size_t i = start; i-- > 8;) length = length << 8 | static_cast<unsigned char>(file[i]);
    dict_ = file.substr(start, length);
    size_ = start + dict_.size();
  }

  [[nodiscard]] size_t size() const { return size_; }

  /// The value of `key`, from after `open` up to `close`.
  [[nodiscard]] std::string_view field(std::string_view key, char open, char close) const {
    const size_t first = dict_.find(open, dict_.find(':', dict_.find(key)));
    const size_t end = dict_.find(close, first + 1);
    if (first == std::string_view::npos || end == std::string_view::npos) damaged();
    return dict_.substr(first + 1, end - first - 1);
  }

  [[nodiscard]] Shape shape() const {
    const std::string_view list = field("shape", '(', ')');
    Shape shape;
    for (size_t at = 0; (at = list.find_first_not_of(", L", at)) != std::string_view::npos;) {
      const auto [next, error] =
          std::from_chars(&list[at], std::to_address(list.end()), shape.emplace_back());
      if (error != std::errc() || shape.back() < 0) damaged();
      at += next - &list[at];
    }
    return shape;
  }

 private:
  [[noreturn]] void damaged() const { bad_file(path_, "its header is damaged: write it again"); }

  const std::string& path_;
  std::string_view dict_;
  size_t size_ = 0;
};

}  // namespace

Array parse_npy(const std::string& path, std::string file) {
  const Header header(path, file);
  const std::string_view code = header.field("descr", '\'', '\'');
  const auto* type = std::ranges::find(kTypes, code.substr(code.empty() ? 0 : 1), &TypeCode::first);
  if (type == kTypes.end())
    bad_file(path, fmt::format("its type, '{}', is not a plain number", code));

  TensorView view(type->second, file.data() + header.size(), header.shape());
  const auto size = static_cast<int64_t>(ingot_type_size(view.type));
  auto wanted = static_cast<double>(size);
  for (const int64_t dimension : view.shape) wanted *= static_cast<double>(dimension);
  if (const size_t has = file.size() - header.size(); wanted != static_cast<double>(has)) {
    bad_file(path, fmt::format("its shape {} takes {:.0f} bytes, but it has {}: write it again",
                               to_string(view.shape), wanted, has));
  }
  if (header.field("fortran_order", ':', ',').ends_with("True") && wanted > 0) {
    int64_t stride = 1;
    for (const int64_t dimension : view.shape)
      view.strides.push_back(std::exchange(stride, stride * dimension));
  }
  if (code.starts_with('>')) {
    for (auto at = file.begin() + static_cast<int64_t>(header.size()); at != file.end(); at += size)
      std::reverse(at, at + size);
  }
  return Array::convert(view, view.type);
}

ingot_type numpy_type(ingot_type type) {
  if (std::ranges::find(kTypes, type, &TypeCode::second) != kTypes.end()) return type;
  if (type == INGOT_INT4 || type == INGOT_INT2) return INGOT_INT8;
  return type == INGOT_UINT4 || type == INGOT_UINT2 ? INGOT_UINT8 : INGOT_FLOAT32;
}

std::string to_npy(const TensorView& array) {
  if (numpy_type(array.type) != array.type)
    return to_npy(Array::convert(array, numpy_type(array.type)));
  std::string dict = fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                 std::ranges::find(kTypes, array.type, &TypeCode::second)->first,
                                 fmt::join(array.shape, ", "), array.shape.size() == 1 ? "," : "");
  dict += std::string(63 - (dict.size() + 10) % 64, ' ') + '\n';
  std::string file = std::string(kNpyMagic) + '\1' + '\0' + static_cast<char>(dict.size()) +
                     static_cast<char>(dict.size() >> 8) + dict;
  return file.append(static_cast<const char*>(array.data),
                     array.size() * ingot_type_size(array.type));
}

}  // namespace ingot::cli
