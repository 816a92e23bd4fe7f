#include "cli/tensor_files.h"

#include <fmt/format.h>

#include <algorithm>

#include "cli/arguments.h"
#include "support/error.h"
#include "support/os.h"

namespace ingot::cli {
namespace {

constexpr const char* kPartial = ".partial";

/// Fails as the library's calls do.
template <class Work>
auto failing_with(ingot_status status, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    throw Exception(status, error.what());
  }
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
  std::string extension = path.substr(std::min(path.rfind('.'), path.size()));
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
  return failing_with(INGOT_ERROR_FILE,
                      [&] { return std::string(text_of(os::map_file(path).bytes)); });
}

std::string file_name_of(const std::string& tensor_name) {
  constexpr std::string_view kSpecial = os::kIsWindows ? R"(/\%:*?"<>|)" : R"(/\%)";
  std::string name;
  for (const char c : tensor_name) {
    const bool is_special = contains(kSpecial, c) || static_cast<unsigned char>(c) < ' ';
    name += is_special ? fmt::format("%{:02X}", static_cast<int>(c)) : std::string(1, c);
  }
  return name + ".npy";
}

std::string file_in(const std::string& folder, const std::string& tensor_name) {
  const std::string nested = folder + "/" + tensor_name + ".npy";
  return os::exists(nested) ? nested : folder + "/" + file_name_of(tensor_name);
}

OutputFolder::OutputFolder(std::string path) : path_(std::move(path)) {
  if (const std::optional<std::string> reason = os::make_folders(path_))
    throw Exception(INGOT_ERROR_SYSTEM, fmt::format("cannot write '{}': {}", path_, *reason));
}

OutputFolder::~OutputFolder() {
  for (const std::string& file : files_) os::remove(file + kPartial);
}

void OutputFolder::add(const std::string& name, const std::string& contents) {
  failing_with(INGOT_ERROR_SYSTEM, [&] {
    const std::string path = path_ + "/" + name;
    os::AtomicFile file(path + kPartial);
    file.write(bytes_of(contents));
    file.commit();
    files_.push_back(path);
  });
}

void OutputFolder::commit() {
  for (const std::string& file : files_)
    failing_with(INGOT_ERROR_SYSTEM, [&] { os::rename(file + kPartial, file); });
}

std::string to_string(const Shape& shape) { return fmt::format("[{}]", fmt::join(shape, ", ")); }

}  // namespace ingot::cli
