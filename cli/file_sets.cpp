#include "cli/file_sets.h"

#include <fmt/format.h>

#include "cli/tensor_files.h"
#include "support/wildcard.h"

namespace ingot::cli {

bool is_folder(const std::string& path) { return !os::names_in(path).empty(); }

bool is_file_set(const std::string& path) {
  return is_folder(path) || (contains(os::file_name(path), '*') && !os::exists(path));
}

Paths files_in_set(const std::string& path) {
  constexpr auto kExtensions = std::to_array<std::string_view>(
      {".avif", ".bin", ".bmp", ".gif", ".heic", ".jfif", ".jpeg", ".jpg", ".npy", ".npz", ".pb",
       ".png", ".tif", ".tiff", ".webp"});
  const bool is_whole = is_folder(path);
  const std::string pattern = is_whole ? "" : os::file_name(path);
  std::string folder = path.substr(0, path.size() - pattern.size());
  if (is_whole && !folder.ends_with('/')) folder += '/';
  Paths files;
  for (const std::string& name : os::names_in(folder.empty() ? "." : folder)) {
    const bool is_wanted =
        is_whole ? contains(kExtensions, extension_of(name)) : matches_wildcard(pattern, name);
    if (is_wanted && !name.starts_with('.') && !is_folder(folder + name))
      files.push_back(folder + name);
  }
  if (files.empty())
    bad_file(path, is_whole ? "the folder has no pictures or tensors" : "no file matches it");
  std::ranges::sort(files);
  return files;
}

std::string stem_of(const std::string& path) {
  const std::string name = os::file_name(path);
  return name.substr(0, name.rfind('.'));
}

}  // namespace ingot::cli
