#include "cli/outputs.h"

#include <fmt/format.h>

#include <cstdio>
#include <filesystem>
#include <set>

#include "cli/arguments.h"
#include "support/error.h"

namespace ingot::cli {
namespace {

/// Fails as the library's calls do.
template <class Work>
void writing(const Work& work) {
  try {
    work();
  } catch (const Error& error) {
    throw Exception(INGOT_ERROR_SYSTEM, error.what());
  }
}

/// For files that may not exist yet. Windows takes no heed of case.
std::string identity_of(const std::string& path) {
  std::string name = os::absolute(path);
  if (!os::kIsWindows) return std::filesystem::path(name).lexically_normal().string();
  for (char& c : name) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return name;
}

}  // namespace

void refuse_overwrites(const Paths& read, const Paths& written) {
  std::set<std::string> taken;
  for (const std::string& output : written) {
    if (output.empty()) continue;
    if (!taken.insert(identity_of(output)).second)
      wrong_usage(fmt::format("two outputs would be written to '{}': rename one", output));
    if (!os::exists(output)) continue;
    for (const std::string& input : read) {
      if (input.empty() || !os::are_same_file(input, output)) continue;
      wrong_usage(fmt::format(
          "writing '{}' would replace '{}', which this command reads: write it somewhere else",
          output, input));
    }
  }
}

OutputFolder::OutputFolder(std::string path) : path_(std::move(path)) {
  os::allow_many_open_files();  // Each stays open until the commit.
  if (const std::optional<std::string> reason = os::make_folders(path_))
    throw Exception(INGOT_ERROR_SYSTEM, fmt::format("cannot write '{}': {}", path_, *reason));
}

void OutputFolder::add(const std::string& name, const std::string& contents) {
  writing([&] { files_.emplace_back(path_ + "/" + name).write(bytes_of(contents)); });
}

void OutputFolder::commit() {
  for (; !files_.empty(); files_.pop_front()) writing([&] { files_.front().commit(); });
}

void flush_standard_output() {
  if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return;
  throw Exception(INGOT_ERROR_SYSTEM,
                  "cannot write to standard output: it is closed, or its disk is full");
}

}  // namespace ingot::cli
