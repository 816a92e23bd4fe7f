#include "cli/tensor_files.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "cli/arguments.h"

namespace ingot::cli {
namespace {

namespace fs = std::filesystem;

constexpr const char* kPartial = ".partial";

[[noreturn]] void cannot_write(const std::string& path, const std::error_code& error) {
  throw Exception(INGOT_ERROR_SYSTEM, fmt::format("cannot write '{}': {}", path, error.message()));
}

Array read_raw(const std::string& path, const Port& port) {
  if (std::ranges::count(port.shape, INGOT_DYNAMIC) > 0) {
    wrong_usage(fmt::format("'{}' has no shape of its own: add --shape {}=...", path, port.name));
  }
  const std::string bytes = read_file(path);
  const TensorView view(port.type, bytes.data(), port.shape);
  if (const size_t wanted = view.size() * ingot_type_size(port.type); bytes.size() != wanted) {
    wrong_usage(fmt::format("the input '{}', {} {}, takes {} bytes, but '{}' has {}", port.name,
                            ingot_type_name(port.type), to_string(port.shape), wanted, path,
                            bytes.size()));
  }
  return Array::convert(view, port.type);
}

}  // namespace

Array read_tensor(const std::string& path, const Port& port) {
  std::string extension = fs::path(path).extension().string();
  for (char& c : extension) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  if (extension == ".pb") return Array::read_onnx(path);
  if (extension == ".bin") return read_raw(path, port);
  if (extension == ".png" || extension == ".jpg" || extension == ".jpeg")
    return read_picture(path, port);
  if (extension != ".npy") bad_file(path, "tensor files end in .npy, .pb, .bin, .png or .jpg");
  const Array array = read_npy(path);
  return array.type != port.type && array.type == numpy_type(port.type)
             ? Array::convert(array, port.type)
             : array;
}

std::string read_file(const std::string& path) {
  std::error_code error;
  const uintmax_t size = fs::file_size(path, error);
  if (error) bad_file(path, error.message());
  std::string bytes(size, '\0');
  if (!std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes)))
    bad_file(path, "it cannot be read");
  return bytes;
}

std::string file_name_of(const std::string& tensor_name) {
  std::string name;
  for (const char c : tensor_name) {
    const bool is_special =
        c == '/' || c == '\\' || c == '%' || static_cast<unsigned char>(c) < ' ';
    name += is_special ? fmt::format("%{:02X}", static_cast<int>(c)) : std::string(1, c);
  }
  return name + ".npy";
}

std::string file_in(const std::string& folder, const std::string& tensor_name) {
  const std::string nested = folder + "/" + tensor_name + ".npy";
  std::error_code ignored;
  return fs::exists(nested, ignored) ? nested : folder + "/" + file_name_of(tensor_name);
}

OutputFolder::OutputFolder(std::string path) : path_(std::move(path)) {
  std::error_code error;
  fs::create_directories(path_, error);
  if (error) cannot_write(path_, error);
}

OutputFolder::~OutputFolder() {
  std::error_code ignored;
  for (const std::string& file : files_) fs::remove(file + kPartial, ignored);
}

void OutputFolder::add(const std::string& name, const std::string& contents) {
  const std::string& file = files_.emplace_back(path_ + "/" + name);
  std::ofstream stream(file + kPartial, std::ios::binary);
  stream << contents;
  stream.close();
  if (!stream) cannot_write(file, {errno, std::generic_category()});
}

void OutputFolder::commit() {
  for (const std::string& file : files_) {
    std::error_code error;
    fs::rename(file + kPartial, file, error);
    if (error) cannot_write(file, error);
  }
}

std::string to_string(const Shape& shape) { return fmt::format("[{}]", fmt::join(shape, ", ")); }

}  // namespace ingot::cli
