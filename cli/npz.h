// NumPy's .npz format: a ZIP archive of .npy files.
#pragma once

#include <memory>

#include "ingot/core.hpp"

namespace ingot::cli {

class Npz {
 public:
  explicit Npz(std::string path);
  ~Npz();
  Npz(const Npz&) = delete;
  Npz& operator=(const Npz&) = delete;

  /// As they were given to numpy.savez.
  [[nodiscard]] std::vector<std::string> names() const;
  [[nodiscard]] bool has(const std::string& name) const;
  /// Fails if there is none.
  [[nodiscard]] Array read(const std::string& name) const;

 private:
  struct Archive;

  std::string path_;
  std::unique_ptr<Archive> archive_;
};

}  // namespace ingot::cli
