// Tensors in files.
#pragma once

#include <optional>

#include "cli/npz.h"

namespace ingot::cli {

/// How an input that was built as a video frame takes a picture.
struct Frame {
  bool is_planar = false;
  bool is_bgr = false;
};

/// Tells the kind of file by its name, or else by its contents, and gives it the type of `port`.
/// Raw bytes and pictures take their shape from it too, as far as they can.
Array read_tensor(const std::string& path, const Port& port,
                  const std::optional<Frame>& frame = {});

constexpr std::string_view kNpyMagic = "\x93NUMPY";
/// Errors speak of the file as `path`.
Array parse_npy(const std::string& path, std::string file);
/// What a .npy file holds for a type: float32 or a byte, if NumPy lacks it.
ingot_type numpy_type(ingot_type type);
std::string to_npy(const Array& array);
/// White is 1 for a floating-point input and 255 for uint8. Other integers get what is stored.
Array read_picture(const std::string& path, std::string_view file, const Port& port,
                   const std::optional<Frame>& frame);

/// Gives a dense tensor the type of `port`. Floats are rounded to floats, and any other change of a
/// value is an error that blames `path`.
Array converted(const TensorView& tensor, const Port& port, const std::string& path);
/// Its exact values, with commas between them.
std::string to_text(const TensorView& tensor);

std::string read_file(const std::string& path);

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
