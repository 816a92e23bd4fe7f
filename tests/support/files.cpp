#include "tests/support/files.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "support/error.h"
#include "support/os.h"

namespace ingot::tests {

std::string read_file(const std::string& path) {
  return std::string(text_of(os::read_file(path).bytes));
}

TemporaryFolder::TemporaryFolder()
    : path_(std::filesystem::temp_directory_path() / "ingot-test-XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) fail(Fault::System, "cannot make '{}'", path_);
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string TemporaryFolder::write(const std::string& name, const std::string& contents) const {
  std::ofstream(path(name), std::ios::binary) << contents;
  return path(name);
}

}  // namespace ingot::tests
