// What the programs write, and that none of it is lost or takes the place of what they read.
#pragma once

#include <list>
#include <system_error>

#include "support/os.h"

namespace ingot::cli {

using Paths = std::vector<std::string>;

/// Fails if one of `written` is one of `read`, by any name or link, or is another of `written`.
/// Empty paths stand for flags that were not given.
void refuse_overwrites(const Paths& read, const Paths& written);

/// Files that appear whole at `commit`, and together, or not at all.
class OutputFiles {
 public:
  /// It makes the file's folder.
  void add(const std::string& path, const std::string& contents);
  void commit();

 private:
  std::list<os::AtomicFile> files_;
};

/// Fails unless all that has been printed has reached standard output.
void flush_standard_output();

/// Does work that prints, and fails in that way if any of it was lost.
template <class Work>
auto printing(const Work& work) {
  try {
    const auto result = work();
    flush_standard_output();
    return result;
  } catch (const std::system_error&) {  // As fmt fails, which does not say where it was writing.
    flush_standard_output();
    throw;
  }
}

}  // namespace ingot::cli
