#include "cli/outputs.h"

#include <fmt/format.h>

#include <cstdio>
#include <filesystem>
#include <map>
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

/// All the names of a file have one, and few other files do.
std::pair<int64_t, int64_t> likeness_of(const std::string& path) try {
  const os::FileStamp stamp = os::InputFile(path).stamp();
  return {stamp.size, stamp.written};
} catch (const Error&) {
  return {};
}

}  // namespace

void refuse_overwrites(const Paths& read, const Paths& written) {
  std::map<std::pair<int64_t, int64_t>, Paths> alike;
  for (const std::string& input : read) {
    if (!input.empty() && !written.empty()) alike[likeness_of(input)].push_back(input);
  }
  std::set<std::string> taken;
  for (const std::string& output : written) {
    if (output.empty()) continue;
    if (!taken.insert(identity_of(output)).second)
      wrong_usage(fmt::format("two outputs would be written to '{}': rename one", output));
    if (!os::exists(output)) continue;
    for (const std::string& input : alike[likeness_of(output)]) {
      if (!os::are_same_file(input, output)) continue;
      wrong_usage(fmt::format(
          "writing '{}' would replace '{}', which this command reads: write it somewhere else",
          output, input));
    }
  }
}

void OutputFiles::add(const std::string& path, const std::string& contents) {
  if (files_.empty()) os::allow_many_open_files();  // Each stays open until the commit.
  const std::string folder = os::parent_folder(path);
  if (const std::optional<std::string> reason = os::make_folders(folder))
    throw Exception(INGOT_ERROR_SYSTEM, fmt::format("cannot write '{}': {}", folder, *reason));
  writing([&] { files_.emplace_back(path).write(bytes_of(contents)); });
}

void OutputFiles::commit() {
  for (; !files_.empty(); files_.pop_front()) writing([&] { files_.front().commit(); });
}

void flush_standard_output() {
  if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) return;
  throw Exception(INGOT_ERROR_SYSTEM,
                  "cannot write to standard output: it is closed, or its disk is full");
}

}  // namespace ingot::cli
