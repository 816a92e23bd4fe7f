// Tensors in files.
#pragma once

#include <optional>
#include <variant>

#include "cli/npz.h"
#include "cli/pictures.h"

namespace ingot::cli {

/// What a file gives to an input.
struct Input {
  Port port;
  std::optional<Frame> frame;
  std::string path;
  std::variant<Array, Picture> contents;

  /// Null if it is a tensor.
  [[nodiscard]] const Picture* picture() const { return std::get_if<Picture>(&contents); }
  [[nodiscard]] Layout layout() const { return Layout::of(port, frame); }
};

/// Tells the kind of file by its name, or else by its contents. A tensor gets the type of `port`,
/// and raw bytes its shape too.
Input read_input(const std::string& path, const Port& port, const std::optional<Frame>& frame);
/// The same as a tensor. A picture keeps its size.
Array read_tensor(const std::string& path, const Port& port);

constexpr std::string_view kNpyMagic = "\x93NUMPY";
/// Errors speak of the file as `path`.
Array parse_npy(const std::string& path, std::string file);
/// What a .npy file holds for a type: float32 or a byte, if NumPy lacks it.
ingot_type numpy_type(ingot_type type);
std::string to_npy(const TensorView& array);

/// Gives a dense tensor the type of `port`. Floats are rounded to floats, and any other change of a
/// value is an error that blames `path`.
Array converted(const TensorView& tensor, const Port& port, const std::string& path);
/// Its exact values, with commas between them.
std::string to_text(const TensorView& tensor);

std::string read_file(const std::string& path);
/// In lower case, and with its dot.
std::string extension_of(const std::string& path);

/// The name of a tensor's file: its own, with what a file name cannot hold as %XX, and ".npy".
std::string file_name_of(const std::string& tensor_name);

/// Tensors by name: the .npy files of a folder, or the arrays of a .npz file.
class TensorFolder {
 public:
  explicit TensorFolder(std::string path);

  [[nodiscard]] bool has(const std::string& name) const;
  /// The file that holds it, or would.
  [[nodiscard]] std::string file_of(const std::string& name) const;
  /// As it is stored.
  [[nodiscard]] Array read(const std::string& name) const;

 private:
  std::string path_;
  std::optional<Npz> archive_;
};

std::string to_string(const Shape& shape);

bool is_float(ingot_type type);

}  // namespace ingot::cli
