// The files that a folder or a pattern stands for.
#pragma once

#include "cli/outputs.h"

namespace ingot::cli {

/// An empty one does not count.
bool is_folder(const std::string& path);
/// Whether it is a folder, or has a * in its last part and is no file's name.
bool is_file_set(const std::string& path);

/// In the order of their names, and never none. Hidden files are left out. So are those of a folder
/// whose names do not end as a picture's or a tensor's does.
Paths files_in_set(const std::string& path);

/// A file's name without its folder and its extension.
std::string stem_of(const std::string& path);

}  // namespace ingot::cli
