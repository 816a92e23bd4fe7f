// Tensors in files.
#pragma once

#include <optional>

#include "ingot/core.hpp"

namespace ingot::cli {

/// Tells the kind of file by its name. Raw bytes and pictures take their type from `port`, and
/// their shape too as far as they can.
Array read_tensor(const std::string& path, const Port& port);

Array read_npy(const std::string& path);
/// What a .npy file holds for a type: float32 or a byte, if NumPy lacks it.
ingot_type numpy_type(ingot_type type);
std::string to_npy(const Array& array);
/// Floating-point pixels go from 0 to 1.
Array read_picture(const std::string& path, const Port& port);

std::string read_file(const std::string& path);

/// The name of a tensor's file: its own, with what a file name cannot hold as %XX, and ".npy".
std::string file_name_of(const std::string& tensor_name);
/// That file in a folder, or the one in the subfolders that slashes in the name stand for.
std::string file_in(const std::string& folder, const std::string& tensor_name);

/// Files that appear together at `commit`, or not at all.
class OutputFolder {
 public:
  explicit OutputFolder(std::string path);
  ~OutputFolder();
  OutputFolder(const OutputFolder&) = delete;
  OutputFolder& operator=(const OutputFolder&) = delete;

  void add(const std::string& name, const std::string& contents);
  void commit();

 private:
  std::string path_;
  std::vector<std::string> files_;
};

std::string to_string(const Shape& shape);

inline bool is_float(ingot_type type) {
  return type == INGOT_FLOAT16 || type == INGOT_BFLOAT16 || type == INGOT_FLOAT32 ||
         type == INGOT_FLOAT64;
}

}  // namespace ingot::cli
