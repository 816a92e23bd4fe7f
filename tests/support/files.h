#pragma once

#include <string>

namespace ingot::tests {

std::string read_file(const std::string& path);

class TemporaryFolder {
 public:
  TemporaryFolder();
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  [[nodiscard]] std::string path(const std::string& name) const { return path_ + "/" + name; }
  /// Gives the file's path.
  std::string write(const std::string& name,
                    const std::string& contents) const;  // NOLINT(modernize-use-nodiscard)

 private:
  std::string path_;
};

}  // namespace ingot::tests
