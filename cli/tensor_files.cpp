#include "cli/tensor_files.h"

#include <fmt/format.h>

#include <algorithm>

#include "cli/arguments.h"
#include "support/error.h"
#include "support/os.h"

namespace ingot::cli {
namespace {

/// What Windows keeps out of the names of files, and what Linux does.
constexpr std::string_view kSpecialOnWindows = R"(/\%:*?"<>|)";
constexpr std::string_view kSpecialOnLinux = R"(/\%)";

std::string escaped(const std::string& tensor_name, std::string_view special) {
  std::string name;
  for (const char c : tensor_name) {
    const bool is_special = contains(special, c) || static_cast<unsigned char>(c) < ' ';
    name += is_special ? fmt::format("%{:02X}", static_cast<int>(c)) : std::string(1, c);
  }
  return name + ".npy";
}

/// The array of that name, or the only one.
Array read_npz(const std::string& path, const std::string& name) {
  const Npz archive(path);
  const std::vector<std::string> names = archive.names();
  return archive.read(names.size() == 1 ? names[0] : name);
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

Input read_input(const std::string& path, const Port& port, const std::optional<Frame>& frame) {
  const auto holding = [&](auto contents) { return Input{port, frame, path, std::move(contents)}; };
  const std::string extension = extension_of(path);
  if (extension == ".bin") return holding(read_raw(path, port));
  if (extension == ".pb") return holding(converted(Array::read_onnx(path), port, path));
  if (extension == ".npz") return holding(converted(read_npz(path, port.name), port, path));
  std::string file = read_file(path);
  if (extension == ".npy" || file.starts_with(kNpyMagic))
    return holding(converted(parse_npy(path, std::move(file)), port, path));
  Input input = holding(open_picture(path, file));
  Layout::of(port, frame);
  return input;
}

Array read_tensor(const std::string& path, const Port& port) {
  const Input input = read_input(path, port, {});
  if (input.picture() == nullptr) return std::get<Array>(input.contents);
  return to_tensor(*input.picture(), port, input.layout(), {}, path);
}

std::string extension_of(const std::string& path) {
  std::string extension = path.substr(std::min(path.rfind('.'), path.size()));
  for (char& c : extension) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return extension;
}

std::string read_file(const std::string& path) {
  try {
    return std::string(text_of(os::read_file(path).bytes));
  } catch (const Error& error) {
    throw Exception(INGOT_ERROR_FILE, error.what());
  }
}

std::string file_name_of(const std::string& tensor_name) {
  return escaped(tensor_name, os::kIsWindows ? kSpecialOnWindows : kSpecialOnLinux);
}

TensorFolder::TensorFolder(std::string path) : path_(std::move(path)) {
  if (extension_of(path_) == ".npz") archive_.emplace(path_);
}

bool TensorFolder::has(const std::string& name) const {
  return archive_ ? archive_->has(name) : os::exists(file_of(name));
}

std::string TensorFolder::file_of(const std::string& name) const {
  if (archive_) return path_;
  // Slashes may stand for subfolders, and the folder may come from Windows.
  for (const std::string& file : {name + ".npy", escaped(name, kSpecialOnWindows)}) {
    if (os::exists(path_ + "/" + file)) return path_ + "/" + file;
  }
  return path_ + "/" + file_name_of(name);
}

Array TensorFolder::read(const std::string& name) const {
  return archive_ ? archive_->read(name) : parse_npy(file_of(name), read_file(file_of(name)));
}

std::string to_string(const Shape& shape) { return fmt::format("[{}]", fmt::join(shape, ", ")); }

bool is_float(ingot_type type) {
  return std::string_view(ingot_type_name(type)).find("float") != std::string_view::npos;
}

}  // namespace ingot::cli
